"""Remake the docs' pictures of the explorer and the report.

geovista demo && python benchmarks/screenshots.py geovista-demo
"""

import argparse
import io
import tempfile
from pathlib import Path

from browsing import map_titled, open_page, serve, shown_board
from PIL import Image

IMAGES = Path(__file__).parents[1] / "nbs" / "images"
NOTEBOOK = """
import geovista
geovista.explore(geovista.GeoViSTA.load({run!r}), geovista.Scene.load({run!r} + "/scene"), id="17163")
"""


def save(png, name):
    Image.open(io.BytesIO(png)).convert("RGB").save(IMAGES / name, optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("demo", type=Path, help="the folder that `geovista demo` wrote")
    demo = parser.parse_args().demo.absolute()
    with open_page(1300, 1030) as page, tempfile.TemporaryDirectory() as folder:
        page.goto((demo / "report.html").as_uri())
        page.locator("#Training .board[data-drawn]").wait_for()
        save(page.screenshot(), "report.png")
        with serve(folder, NOTEBOOK.format(run=str(demo / "run"))) as url:
            page.goto(url)
            map_titled(shown_board(page), "Attention").hover(position={"x": 50, "y": 150})
            save(page.locator(".geovista-explorer").screenshot(), "explorer.png")


if __name__ == "__main__":
    main()
