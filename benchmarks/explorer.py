"""Time the explorer, under Voila in headless Chromium, and the report.

    python benchmarks/explorer.py RUN [--embeddings FILE] [--outcomes FILE] [--id ID] [--only explorer|report]

RUN is a folder made by `geovista fit`. Embedding is not timed.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from browsing import click_tab, drag, map_titled, open_page, redrawn, serve, shown_board
from records import report

import geovista
from geovista.maps.report import write_report

# The clock starts at a click on "Open", so importing the map code counts and starting Jupyter does not.
NOTEBOOK = """
import geovista, ipywidgets, pandas as pd
model, scene = geovista.GeoViSTA.load({run!r}), geovista.Scene.load({run!r} + "/scene")
vectors, button = pd.read_parquet({vectors!r}), ipywidgets.Button(description="Open")
box = ipywidgets.VBox([button])
vectors = vectors.set_index(vectors.columns[0])
button.on_click(lambda _: setattr(box, "children", [geovista.explore(model, scene, vectors, **{options!r})]))
box
"""
TAB_WORDS = {"Reconstruction": "New mask", "Embeddings": "Source"}
# From each click to the frame after its sheet is painted, and the time between frames while a button is down.
STOPWATCH = """(element) => {
  const times = (window.times = { clicks: [], frames: [] });
  let clicked, last, isDown;
  addEventListener("mousedown", () => (isDown = true), true);
  addEventListener("mouseup", (event) => ((isDown = false), (clicked = event.timeStamp)), true);
  const stop = () => requestAnimationFrame(() => setTimeout(() => times.clicks.push(performance.now() - clicked)));
  new MutationObserver(stop).observe(element, { attributeFilter: ["data-drawn"] });
  const tick = (now) => (isDown && times.frames.push(now - last), (last = now), requestAnimationFrame(tick));
  requestAnimationFrame(tick);
}"""
REPAINT = """() => {
  const { map, picture } = board.panels[0], start = performance.now();
  map.setZoom(map.getZoom() + 1, { animate: false });
  picture.paint();
  picture.canvas.getContext("2d").getImageData(0, 0, 1, 1);  // waits until the drawing is done
  return performance.now() - start;
}"""


def summary(milliseconds):
    return {"median": round(float(np.median(milliseconds))), "most": round(max(milliseconds)), "n": len(milliseconds)}


def seconds(action):
    start = time.perf_counter()
    action()
    return round(time.perf_counter() - start, 1)


def time_clicks(page, board, title, n=12):
    """Click at random on the middle of a map, where there are polygons."""
    map, rng = map_titled(board, title), np.random.default_rng(0)
    board.evaluate("() => { times.clicks = []; }")
    while len(board.evaluate("() => times.clicks")) < n:
        box = map.bounding_box()
        x, y = rng.uniform(0.4, 0.6, 2) * [box["width"], box["height"]]
        with redrawn(board):
            map.click(position={"x": x, "y": y})
        page.wait_for_timeout(300)
    return summary(board.evaluate("() => times.clicks"))


def open_tab(page, name):
    click_tab(page, name)
    page.locator(".geovista-view:visible", has_text=TAB_WORDS[name]).wait_for()
    shown_board(page).evaluate(STOPWATCH)


def time_explorer(url):
    with open_page() as page:
        page.goto(url)
        (button := page.get_by_role("button", name="Open")).wait_for()
        found = {"first_view_s": seconds(lambda: (button.click(), shown_board(page)))}
        (board := shown_board(page)).evaluate(STOPWATCH)
        found["click_polygon_ms"] = time_clicks(page, board, "Attention")
        found["click_patch_ms"] = time_clicks(page, board, "Imagery")
        found["move_window_ms"] = time_clicks(page, board, "Where")

        open_tab(page, "Reconstruction")
        found["hide_patch_ms"] = time_clicks(page, board, "Imagery: masked")

        found["whole_map_first_view_s"] = seconds(lambda: open_tab(page, "Embeddings"))
        found["first_similar_places_ms"] = time_clicks(page, board, "", n=1)["most"]
        found["click_similar_places_ms"] = time_clicks(page, board, "")
        board.evaluate("() => { times.frames = []; }")
        for way in [1, -1]:
            drag(page, map_titled(board, ""), 200 * way, 80 * way, steps=60)
            page.wait_for_timeout(600)
        found["whole_map_drag_frame_ms"] = summary(board.evaluate("() => times.frames"))
        found["whole_map_repaint_ms"] = summary([board.evaluate(REPAINT) for _ in range(7)])
    return found


def time_report(model, scene, vectors, outcomes, path):
    found = {"report_write_s": seconds(lambda: write_report(model, scene, path, vectors, outcomes=outcomes))}
    found["report_mb"] = round(path.stat().st_size / 1e6, 1)
    with open_page() as page:
        last = page.locator("#Training .board[data-drawn]")
        found["report_open_s"] = seconds(lambda: (page.goto(path.as_uri()), last.wait_for()))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("--embeddings", type=Path, help="a Parquet file from `geovista embed`, to save time")
    parser.add_argument("--only", choices=["explorer", "report"])
    parser.add_argument("--outcomes", help="a table of outcomes, for the report's probes and scores")
    parser.add_argument("--id", help="the polygon to start from")
    parser.add_argument("--max-rows", type=int, help="polygons in a window, to time denser ones than the model's")
    parser.add_argument("--record", action="store_true", help="store the figures for the speed page")
    args = parser.parse_args()
    model, scene = geovista.GeoViSTA.load(args.run), geovista.Scene.load(args.run / "scene")
    found, options = {"polygons": len(scene), "preset": model.preset}, {"id": args.id, "max_rows": args.max_rows}
    with tempfile.TemporaryDirectory() as name:
        embeddings = (args.embeddings or Path(name) / "vectors.parquet").absolute()
        if not args.embeddings:
            model.transform(scene).reset_index().to_parquet(embeddings)
        if args.only != "report":
            with serve(
                name, NOTEBOOK.format(run=str(args.run.absolute()), vectors=str(embeddings), options=options)
            ) as url:
                found |= time_explorer(url)
        if args.only != "explorer":
            vectors = pd.read_parquet(embeddings)
            vectors = vectors.set_index(vectors.columns[0])
            found |= time_report(model, scene, vectors, args.outcomes, Path(name) / "report.html")
    for key, value in found.items():
        print(f"{key:26} {value}")
    report("explorer", {f"{len(scene):,} polygons": found}, args.record)


if __name__ == "__main__":
    main()
