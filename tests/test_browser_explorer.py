"""The explorer under Voila, and the report, used with a real mouse and keyboard."""

import re
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.browsing import CHROMIUM, drag, map_titled, open_page, point_on, redrawn, serve, shown_board
from geovista import GeoViSTA, compare, similar
from geovista.data.toy import toy_scene
from geovista.maps.attention import AttentionView
from geovista.maps.report import write_report

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")
expect.set_options(timeout=60_000)

ODD = '</script><b id=made>{{x}}{% y %} "é" &amp; $a_b$'
NOTEBOOK = """
import geovista, pandas as pd
model, scene = geovista.GeoViSTA.load("run"), geovista.Scene.load("run/scene")
geovista.explore(model, scene, outcomes=pd.read_parquet("outcomes.parquet"))
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, scene = tmp_path_factory.mktemp("explorer"), toy_scene(n_polygons=120, size_px=48)
    names = np.array([f"Place {id} {ODD}" for id in scene.ids])
    scene = replace(scene, names=names, columns=[ODD, *scene.columns[1:]], notes=[ODD])
    model = GeoViSTA("tiny", window_px=24, patch_px=4).fit(scene, progress=False)
    model.save(folder / "run")
    scene.save(folder / "run" / "scene")
    outcomes = scene.frame(scene.raster_means[:, :1] ** 2 + scene.table[:, :1], [f"rate {ODD}"])
    outcomes.to_parquet(folder / "outcomes.parquet")
    return folder, model, scene, outcomes


@pytest.fixture(scope="module")
def page():
    with open_page() as page:
        yield page


@pytest.fixture(scope="module")
def explorer(run, page):
    with serve(run[0], NOTEBOOK) as url:
        page.goto(url)
        shown_board(page)
        yield page
        assert [frame.locator("#made").count() for frame in page.frames] == [0] * len(page.frames)
        assert [
            request.url for request in page.refused if request.frame != page.main_frame
        ] == []  # Voila asks for fonts
        assert page.errors == []


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    expect(shown_board(page).locator(".title")).to_contain_text({"A": "looks", "R": "Filling", "E": " the "}[name[0]])
    return shown_board(page)


def choose(page, board, label):
    with redrawn(board):
        page.locator("select:visible", has=page.locator(f'option[data-value="{quote(label)}"]')).select_option(
            label=label
        )


def search(page, text):
    box = page.locator("input[type=text]:visible")
    box.fill(text)
    box.press("Enter")


def tooltip_at(board, title, position, bounds):
    map = map_titled(board, title)
    map.hover(position=point_on(map, position, bounds))
    return board.locator(".tooltip b").all_text_contents()


def click_at(board, title, position, bounds):
    map = map_titled(board, title)
    with redrawn(board):
        map.click(position=point_on(map, position, bounds))


def test_clicks_choose_polygons_and_patches_and_show_the_models_weights(run, explorer):
    _, model, scene, _ = run
    board, twin = open_tab(explorer, "Attention"), AttentionView(model, scene)
    bounds, row = twin.footprint.bounds, twin.window.rows[4]
    whole = twin.window.attention()

    click_at(board, "Table", scene.position[row], bounds)
    expect(board.locator(".title")).to_contain_text(f"Where {scene.names[row]} ({scene.ids[row]}) looks")
    *_, shown = tooltip_at(board, "Attention", twin.footprint.patch_centres[8], bounds)
    assert float(shown[:-1]) == pytest.approx(36 * whole["table_from_image"].weights[:, 4, 8].mean(), rel=2e-3)

    click_at(board, "Imagery", twin.footprint.patch_centres[20], bounds)
    expect(board.locator(".title")).to_have_text("Which polygons patch 20 looks at")
    name, shown = tooltip_at(board, "Learned", scene.position[row], bounds)
    expected = len(twin.window.rows) * whole["image_from_table"].learned[:, 20, 4].mean()
    assert (name, float(shown[:-1])) == (scene.names[row], pytest.approx(expected, rel=2e-3))

    choose(explorer, board, "All side by side")
    assert board.locator("figcaption b").all_text_contents()[4:] == ["Head 0", "Head 1"]
    choose(explorer, board, "Mean of heads")


def test_a_change_keeps_the_pan_and_zoom_and_sends_no_outlines(explorer):
    board = open_tab(explorer, "Attention")
    board.evaluate("() => { window.parcels = []; addEventListener('message', ({ data }) => parcels.push(data)); }")
    looking = "() => board.panels[0].looking"
    start = board.evaluate(looking)
    drag(explorer, map_titled(board, "Attention"), 40, 25)
    board.get_by_title("Zoom in").click()
    board.evaluate(
        "(_, across) => new Promise((done) => setInterval(() => board.panels[0].looking.across < across && done()))",
        0.6 * start["across"],
    )
    moved = board.evaluate(looking)
    assert moved["center"][0] < start["center"][0]

    with redrawn(board):
        map_titled(board, "Table").click()
    choose(explorer, board, "Head 1")
    choose(explorer, board, "Distance bias")
    kept = board.evaluate(looking)
    assert [*kept["center"], kept["across"]] == pytest.approx([*moved["center"], moved["across"]], abs=0.05)
    assert board.evaluate("() => parcels.map((parcel) => parcel.outlines.length)") == [0, 0, 0]
    assert explorer.locator("iframe:visible").count() == 1


def test_a_window_that_moves_keeps_the_users_pan_and_zoom(run, explorer):
    board = open_tab(explorer, "Attention")
    state = "() => [board.panels[0].panel.bounds, board.panels[0].looking]"
    drag(explorer, map_titled(board, "Attention"), 20, 20)
    bounds, before = board.evaluate(state)
    click_at(board, "Where", np.add(before["center"], 5), (0, 0, 48, 48))
    new_bounds, after = board.evaluate(state)
    assert new_bounds != bounds
    assert [*after["center"], after["across"]] == pytest.approx([*before["center"], before["across"]], abs=0.05)


def test_search_moves_the_window_or_says_why_not(explorer):
    board = open_tab(explorer, "Attention")
    search(explorer, "place P077")
    expect(board.locator(".title")).to_contain_text("(p077)")
    search(explorer, "Leeds")
    expect(board.locator(".status")).to_contain_text("No polygon matches 'leeds'")


def test_sliders_and_clicks_hide_polygons(run, explorer):
    board = open_tab(explorer, "Reconstruction")
    with redrawn(board):
        explorer.get_by_role("button", name="New mask").click()
    with redrawn(board):
        drag(explorer, explorer.locator(".noUi-handle:visible").last, -200, 0)
    expect(board.locator(".note")).to_contain_text(re.compile(r"Hidden: 0 of \d+ polygons and 18 of 36 patches"))
    with redrawn(board):
        map_titled(board, "Table: masked").click()
    expect(board.locator(".note")).to_contain_text("Hidden: 1 of")

    explorer.locator("select:visible").last.select_option(index=1)
    expect(board.locator(".ramp .label", has_text=ODD).first).to_have_text(ODD)
    values = {}
    for stage in ["input", "reconstructed", "error"]:
        map_titled(board, f"Table: {stage}").hover()
        name, values[stage] = board.locator(".tooltip b").all_text_contents()
    true, predicted, error = map(float, values.values())
    assert true == pytest.approx(run[2].table[list(run[2].names).index(name), 0], rel=1e-3)
    assert error == pytest.approx(predicted - true, abs=5e-3)


def test_a_click_on_the_whole_scene_finds_similar_places(run, explorer):
    _, model, scene, _ = run
    board = open_tab(explorer, "Embeddings")
    map = map_titled(board, "PC1, PC2, PC3")
    map.hover()
    id = board.locator(".tooltip span").first.text_content()
    with redrawn(board):
        map.click()
    assert board.locator(".tooltip b").last.text_content() == "1"  # its likeness to itself, with no move of the mouse
    best = similar(model.transform(scene), id)
    assert board.locator(".bars span").all_text_contents() == [f"Place {id} {ODD} ({id})" for id in best.index]

    choose(explorer, board, "Probe: residual")
    choose(explorer, board, "Raster")
    expect(board.locator(".title")).to_have_text(f"rate {ODD}, by a linear probe on the raster means")


def test_every_menu_of_the_report_works_offline(run, page):
    folder, model, scene, outcomes = run
    report = page.context.browser.new_page(offline=True, viewport={"width": 1300, "height": 900})
    requests, errors = [], []
    report.on("request", lambda request: requests.append(request.url))
    report.on("pageerror", lambda error: errors.append(error))
    scores = compare(model, scene, outcomes, baselines=["table"])
    path = write_report(model, scene, folder / "report.html", scores=scores, outcomes=outcomes, ids=["p010", "p100"])
    report.goto(path.as_uri())
    report.locator("#Training .board[data-drawn]").wait_for()

    board, twin = report.locator("#Attention .board"), AttentionView(model, scene, id="p100")
    click_at(board, "Where", scene.position[100], (0, 0, 48, 48))
    expect(board.locator(".title")).to_contain_text(f"{ODD} (p100)")
    *_, shown = tooltip_at(board, "Attention", twin.footprint.patch_centres[14], twin.footprint.bounds)
    assert float(shown[:-1]) == pytest.approx(36 * twin.data()["weight"].iloc[14], rel=2e-3)

    for section in report.locator("section.maps").all():
        for select in section.locator("select").all():
            for index in range(1, select.locator("option").count()):
                with redrawn(section.locator(".board")):
                    select.select_option(index=index)
    expect(report.locator("#Embeddings .title")).to_contain_text("(p100), by the raster means")
    assert report.locator("#Scores td").first.text_content() == f"{scores['r2'][0]:.3f}"
    assert report.locator("#Scores th").nth(1).text_content() == f"rate {ODD}"
    assert report.locator("details li").text_content() == ODD
    assert (requests, errors, report.locator("#made").count()) == ([path.as_uri()], [], 0)
