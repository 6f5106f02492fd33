"""The explorer, used with a real mouse and keyboard: all of it under JupyterLab, and its layout under Voila too."""

import re
from contextlib import contextmanager
from urllib.parse import quote

import numpy as np
import pytest
from mapped_study import ODD, RATE
from playwright.sync_api import expect

from benchmarks.browsing import click_tab, drag, map_titled, new_page, point_on, redrawn, run_in_lab, serve, shown_board
from geovista import similar
from geovista.maps.attention import AttentionView
from geovista.maps.study import Study

pytestmark = pytest.mark.xdist_group("explorer")  # the tests share one page, in this order
expect.set_options(timeout=60_000)

NOTEBOOK = """
import os, time, geovista, ipywidgets, pandas as pd
model, scene = geovista.GeoViSTA.load("run"), geovista.Scene.load("scene")
vectors = model.transform(scene, progress=False).drop("u29d")
explorer = geovista.explore(model, scene, vectors, pd.read_parquet("outcomes.parquet"))
faults = {"Be busy": lambda _: time.sleep(3), "Die": lambda _: os._exit(1)}
for label, fault in faults.items():
    (button := ipywidgets.Button(description=label)).on_click(fault)
    display(button)
explorer
"""
TITLES = {"Attention": "looks", "Reconstruction": "Filling", "Embeddings": re.compile("components|like|probe")}


@contextmanager
def opened(front_end, browser, mapped, folder):
    mapped.model.save(folder / "run")
    mapped.scene.save(folder / "scene")
    mapped.outcomes.to_parquet(folder / "outcomes.parquet")
    with serve(folder, NOTEBOOK, front_end=front_end) as url, new_page(browser, 1366, 1300) as page:
        page.goto(url)
        if front_end == "jupyterlab":
            run_in_lab(page)
        shown_board(page)
        yield page
        assert [frame.locator("#made").count() for frame in page.frames] == [0] * len(page.frames)
        assert [request.url for request in page.refused if request.frame != page.main_frame] == []  # Voila wants fonts
        assert page.errors == []


@pytest.fixture(scope="module")
def explorer(browser, mapped, tmp_path_factory):
    with opened("jupyterlab", browser, mapped, tmp_path_factory.mktemp("lab")) as page:
        yield page


def open_tab(page, name):
    click_tab(page, name)
    expect(shown_board(page).locator(".title")).to_contain_text(TITLES[name])
    return shown_board(page)


def choose(page, board, label):
    option = page.locator(f'option[data-value="{quote(label, safe="()")}"]')
    menu = page.locator("select:visible", has=option)
    with redrawn(board):
        menu.select_option(index=menu.locator(option).evaluate("(option) => option.index"))


def search(page, text):
    box = page.locator(".widget-text input:visible")
    box.fill(text)
    box.press("Enter")


def tooltip_at(board, title, position, bounds):
    map = map_titled(board, title)
    map.hover(position=point_on(map, position, bounds))
    return board.locator(".tooltip :is(strong, b)").all_text_contents()


def click_at(board, title, position, bounds):
    map = map_titled(board, title)
    with redrawn(board):
        map.click(position=point_on(map, position, bounds))


def assert_fits(page):
    """At a phone's width and a laptop's, each tab lies within the page, and a click gets an answer."""
    for width in [390, 1366]:
        page.set_viewport_size({"width": width, "height": 1300})
        for name in TITLES:
            board = open_tab(page, name)
            with redrawn(board):
                board.locator(".map").first.click()
            parts = page.locator(".geovista-tabs button, .geovista-controls > :visible, iframe:visible")
            assert (
                parts.evaluate_all("(parts) => Math.max(...parts.map((p) => p.getBoundingClientRect().right))") <= width
            )
            assert board.evaluate("() => document.documentElement.scrollWidth <= innerWidth")
            assert board.locator(".map").first.bounding_box()["width"] > 110


def test_under_voila_it_fits_a_phone_and_a_laptop(browser, mapped, tmp_path):
    with opened("voila", browser, mapped, tmp_path) as page:
        assert_fits(page)


def test_clicks_choose_polygons_and_patches_and_show_the_models_weights(mapped, explorer):
    scene = mapped.scene
    board, twin = open_tab(explorer, "Attention"), AttentionView(Study(mapped.model, scene, mapped.vectors()[:-1]))
    bounds, row = twin.footprint.bounds, twin.window.rows[4]
    whole = twin.window.attention()

    click_at(board, "Table", scene.position[row], bounds)
    expect(board.locator(".title")).to_contain_text(f"Where {scene.names[row]} ({scene.ids[row]}) looks")
    _, shown, _ = tooltip_at(board, "Attention", twin.footprint.patch_centres[8], bounds)
    assert float(shown[:-1]) == pytest.approx(36 * whole["table_from_image"].weights[:, 4, 8].mean(), rel=2e-3)

    click_at(board, "Imagery", twin.footprint.patch_centres[20], bounds)
    expect(board.locator(".title")).to_have_text("Which polygons patch 20 looks at")
    name, shown = tooltip_at(board, "Learned", scene.position[row], bounds)
    expected = len(twin.window.rows) * whole["image_from_table"].learned[:, 20, 4].mean()
    assert (name, float(shown[:-1])) == (f"{scene.names[row]} ({scene.ids[row]})", pytest.approx(expected, rel=2e-3))

    choose(explorer, board, "All side by side")
    assert board.locator("figcaption b").all_text_contents()[4:] == ["Head 0", "Head 1"]
    choose(explorer, board, "Mean of heads")


def test_a_change_keeps_the_pan_and_zoom_and_sends_no_outlines(explorer):
    board = open_tab(explorer, "Attention")
    board.evaluate(
        "() => { window.parcels = []; addEventListener('message', ({ data }) => data.sheets && parcels.push(data)); }"
    )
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


def test_a_window_that_moves_keeps_the_users_pan_and_zoom(explorer):
    board = open_tab(explorer, "Attention")
    state = "() => [board.panels[0].panel.bounds, board.panels[0].looking]"
    drag(explorer, map_titled(board, "Attention"), 20, 20)
    bounds, before = board.evaluate(state)
    click_at(board, "Where", np.add(before["center"], 5), (0, 0, 48, 48))
    new_bounds, after = board.evaluate(state)
    assert new_bounds != bounds
    assert [*after["center"], after["across"]] == pytest.approx([*before["center"], before["across"]], abs=0.05)


def test_search_moves_the_window_or_says_why_not(explorer):
    board, box = open_tab(explorer, "Attention"), explorer.locator(".widget-text input:visible")
    for text, title in [("Saint Louis", "(u01b)"), ("place", "(u00a)"), ("place", "(u00a)")]:
        search(explorer, text)
        expect(board.locator(".title")).to_contain_text(title)
        expect(box).to_have_value("")
        if text == "place":
            expect(explorer.get_by_text("First 30 of 116 matches")).to_be_visible()
            choose(explorer, board, f"Place 2 {ODD} (u00c)")
    search(explorer, "Leeds")
    expect(board.locator(".status")).to_contain_text("No polygon matches 'Leeds'")


def test_sliders_and_clicks_hide_polygons(mapped, explorer):
    board = open_tab(explorer, "Reconstruction")
    with redrawn(board):
        explorer.get_by_role("button", name="New mask").click()
    with redrawn(board):
        drag(explorer, explorer.locator(".noUi-handle:visible").last, -200, 0)
    expect(board.locator(".note")).to_contain_text(re.compile(r"Hidden: 0 of \d+ polygons and 18 of 36 patches"))
    with redrawn(board):
        map_titled(board, "Table: masked").click()
    readout = explorer.locator(".widget-readout:visible").first
    readout.fill("25%")
    readout.press("Enter")
    expect(board.locator(".note")).to_contain_text(re.compile(r"Hidden: 1 of \d+ polygons and 9 of 36 patches"))

    choose(explorer, board, ODD)
    expect(board.locator(".ramp .label", has_text=ODD).first).to_have_text(ODD)
    values = {}
    for stage in ["input", "reconstructed", "error"]:
        map_titled(board, f"Table: {stage}").hover()
        name, values[stage], _ = board.locator(".tooltip :is(strong, b)").all_text_contents()
    true, predicted, error = map(float, values.values())
    assert true == pytest.approx(mapped.scene.frame().loc[name[-5:-1], ODD], rel=1e-3)
    assert error == pytest.approx(predicted - true, abs=5e-3)


def test_a_click_on_the_whole_scene_finds_similar_places(mapped, explorer):
    board = open_tab(explorer, "Embeddings")
    with redrawn(board):
        map_titled(board, "PC1, PC2, PC3").click()
    name, likeness = board.locator(".tooltip :is(strong, b)").all_text_contents()
    assert likeness == "1"  # to itself, with no move of the mouse
    best = similar(mapped.vectors().drop("u29d"), name[-5:-1])
    assert [label[-5:-1] for label in board.locator(".bars span").all_text_contents()] == list(best.index)


def test_search_stays_on_the_residual_map_and_a_refusal_changes_nothing(explorer):
    board = open_tab(explorer, "Embeddings")
    choose(explorer, board, "Probe: residual")
    choose(explorer, board, "Raster")
    search(explorer, "u29")
    expect(board.locator(".tooltip")).to_contain_text("(u29a)")
    expect(board.locator(".title")).to_have_text(f"{RATE}, by a linear probe on the raster means")

    matches = explorer.locator(".geovista-controls select:visible").first
    matches.select_option(index=3)
    expect(board.locator(".status")).to_contain_text("(u29d) is not among the vectors")
    expect(matches).to_have_js_property("selectedIndex", 0)


def test_under_jupyterlab_it_fits_a_phone_and_a_laptop(explorer):
    assert_fits(explorer)


def test_a_busy_or_dead_kernel_is_reported(explorer):
    board, notice = open_tab(explorer, "Attention"), explorer.locator(".geovista-notice:visible")
    explorer.get_by_role("button", name="Be busy").click()
    explorer.get_by_role("button", name="Centre here").click()
    expect(notice).to_contain_text("Waiting for Python")
    expect(notice).to_be_hidden()

    explorer.get_by_role("button", name="Die").click()
    board.locator(".map").first.click()
    expect(notice).to_contain_text("if the kernel has stopped")
