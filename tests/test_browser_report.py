"""The report, on a laptop with a mouse and on a phone with fingers."""

from contextlib import contextmanager

import numpy as np
import pytest
from mapped_study import ODD, RATE
from playwright.sync_api import expect

from benchmarks.browsing import IS_FIREFOX, drag, map_titled, new_page, point_on, redrawn
from geovista import compare, pca
from geovista.maps.attention import AttentionView
from geovista.maps.reconstruction import ReconstructionView
from geovista.maps.report import write_report

pytestmark = pytest.mark.xdist_group("report")  # the tests share two pages, in this order

PLACES = ["u02c", "u25a"]
LOOKING = "(board) => board.parentElement.board.panels[0].looking"


@pytest.fixture(scope="module")
def scores(mapped):
    return compare(mapped.model, mapped.scene, mapped.outcomes, mapped.vectors(), ["table"], ["random"])


@pytest.fixture(scope="module")
def url(mapped, scores, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    return write_report(
        mapped.model, mapped.scene, path, mapped.vectors(), scores, mapped.outcomes, ids=PLACES
    ).as_uri()


@contextmanager
def visited(page, url):
    page.goto(url)
    page.locator("#Training .board[data-drawn]").wait_for()
    yield page
    assert (page.refused, page.errors, page.locator("#made").count()) == ([], [], 0)


@pytest.fixture(scope="module")
def laptop(browser, url):
    with visited(new_page(browser, 1366, 768), url + "#Attention") as page:
        yield page


@pytest.fixture(scope="module")
def phone(browser, url):
    with visited(
        new_page(browser, 390, 844, **({} if IS_FIREFOX else {"has_touch": True, "is_mobile": True})), url
    ) as page:
        yield page


def tooltip(board):
    """The heading, and the value on each line."""
    labels, values = (board.locator(f".tooltip {tag}").all_text_contents() for tag in ["span", "b"])
    return board.locator(".tooltip strong").text_content(), dict(zip(labels, values, strict=True))


def find(section, text):
    section.get_by_role("searchbox").fill(text)
    section.get_by_role("searchbox").press("Enter")
    return tooltip(section)


def test_a_link_lands_on_its_section(laptop):
    assert laptop.locator("#Attention").bounding_box()["y"] == pytest.approx(0, abs=2)


@pytest.mark.parametrize("device", ["laptop", "phone"])
def test_the_page_opens_with_the_findings_and_never_scrolls_sideways(device, request, scores):
    page = request.getfixturevalue(device)
    assert page.locator("#summary").text_content().startswith("The data is 120 polygons")
    assert page.locator("section").first.get_attribute("id") == "Scores"
    assert page.locator("#Scores th").nth(1).text_content() == RATE
    assert page.locator("#Scores td").all_text_contents() == [*(f"{r2:.3f}" for r2 in scores["r2"][::2]), "29"]
    assert all(page.locator("#Scores th small").all_text_contents())
    assert page.locator("details li").text_content() == ODD
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_search_finds_what_python_finds_and_shows_its_values(mapped, laptop):
    section = laptop.locator("#Embeddings")
    for text in ["Cook County", "Saint Louis", "Doña Ana", "u07", "u07b", "place 11"]:
        rows = mapped.gazetteer.search(text)
        section.get_by_role("searchbox").fill(text)
        listed = section.locator(".matches button").all_text_contents()
        assert listed == [f"{mapped.scene.names[row]} ({mapped.scene.ids[row]})" for row in rows[:8]]
    expect(section.locator(".matches p")).to_contain_text(f"First 8 of {len(rows)} matches")

    heading, values = find(section, "Saint Louis")
    assert heading == "St. Louis, Missouri (u01b)"
    expected = pca(mapped.vectors(), 3).scores.loc["u01b"].to_dict()
    assert {name: float(value) for name, value in values.items()} == pytest.approx(expected, rel=2e-3)


def test_a_larger_units_value_is_not_shown_as_a_polygons_own(mapped, laptop):
    section = laptop.locator("#Predictions")
    heading, values = find(section, "Doña Ana")
    assert (heading, values["pointing at"]) == ("Unit u01 as a whole (4 polygons)", "Dona Ana, New Mexico (u01c)")
    assert float(values["observed"]) == pytest.approx(mapped.outcomes.loc["u01", RATE], rel=2e-3)
    assert "Scored 29 of 30 units" in section.locator(".note").text_content()


def test_tooltips_name_patches_and_hidden_polygons(mapped, laptop):
    board, twin = laptop.locator("#Attention .board"), AttentionView(mapped, id=PLACES[1])
    with redrawn(board):
        where = map_titled(board, "Where")
        where.click(position=point_on(where, mapped.scene.position[twin.row], (0, 0, 48, 48)))
    heat = map_titled(board, "Attention")
    heat.hover(position=point_on(heat, twin.footprint.patch_centres[14], twin.footprint.bounds))
    heading, values = tooltip(board)
    assert heading == "Patch 14"
    assert float(values["weight / even share"][:-1]) == pytest.approx(36 * twin.data()["weight"].iloc[14], rel=2e-3)

    board, twin = laptop.locator("#Reconstruction .board"), ReconstructionView(mapped, id=PLACES[0])
    masked = map_titled(board, "Table: masked")
    for is_hidden, words in {True: "hidden from the model", False: "shown to the model"}.items():
        row = twin.window.rows[np.argmax(twin.is_row_masked == is_hidden)]
        masked.hover(position=point_on(masked, mapped.scene.position[row], twin.table_bounds))
        assert tooltip(board) == (f"{mapped.scene.names[row]} ({mapped.scene.ids[row]})", {"in this test": words})


def test_the_default_models_rings_show_its_weights_and_effects_at_each_scale(ringed, browser, tmp_path):
    path = write_report(ringed.model, ringed.scene, tmp_path / "report.html", ids=PLACES[:1])
    window = ringed.model.window(ringed.scene, PLACES[0])
    shares = window.attention()["table_from_image"].weights.mean(0)[0] * np.sum(~window.is_patch_empty)
    with visited(new_page(browser), path.as_uri()) as page:
        expect(page.locator("#hint")).to_contain_text("--outcomes FILE")
        for section, first_map, expected in [("Attention", 4, shares), ("Effects", 0, 100 * window.effects().patches)]:
            board = page.locator(f"#{section} .board")
            for scale, ring in enumerate([2, 3, 4]):
                patch = np.flatnonzero((window.patch_rings == ring) & ~window.is_patch_empty)[0]
                boxes, map = (
                    window.patch_boxes[window.patch_rings == ring],
                    board.locator(".map").nth(first_map + scale),
                )
                middle = window.patch_boxes[patch].reshape(2, 2).mean(0)
                map.hover(position=point_on(map, middle, (*boxes.min(0)[:2], *boxes.max(0)[2:])))
                heading, values = tooltip(board)
                assert heading.startswith(f"Patch {patch}, ")
                assert float(next(iter(values.values()))[:-1]) == pytest.approx(expected[patch], rel=2e-3)


def test_every_menu_works_and_offers_only_what_exists(laptop):
    for section in laptop.locator("section.maps").all():
        for select in section.locator("select").all():
            for index in range(1, select.locator("option").count()):
                with redrawn(section.locator(".board")):
                    select.select_option(index=index)
    expect(laptop.locator("#Embeddings .title")).to_contain_text("(u25a), by the raster means")
    assert laptop.locator("#Embeddings option", has_text="PC").all_text_contents() == ["PC1", "PC2"]


def test_a_map_cannot_be_lost_and_can_be_reset(laptop):
    board = laptop.locator("#Embeddings .board")
    board.get_by_title("Reset the maps").click()
    start = board.evaluate(LOOKING)
    for _ in range(3):
        drag(laptop, board.locator(".map"), 500, 0)
    assert start["center"][0] - board.evaluate(LOOKING)["center"][0] == pytest.approx(start["across"] / 4, rel=0.05)
    board.get_by_title("Reset the maps").click()
    assert board.evaluate(LOOKING) == start


@pytest.mark.skipif(IS_FIREFOX, reason="fingers are simulated through Chromium's own protocol")
def test_one_finger_scrolls_the_page_and_two_move_the_map(phone):
    board, screen = phone.locator("#Embeddings .board"), phone.context.new_cdp_session(phone)

    def swipe(fingers, across, down):
        box = board.locator(".map").bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        for step in range(7):
            points = [{"x": x + 40 * i + across * step / 6, "y": y + down * step / 6} for i in range(fingers)]
            screen.send(
                "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points}
            )
            phone.wait_for_timeout(30)
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    board.locator(".map").tap()
    expect(board.locator(".tooltip")).to_contain_text("PC1")
    start = board.evaluate(LOOKING)
    swipe(2, -60, 0)
    expect(board.locator(".tooltip")).to_be_hidden()
    phone.wait_for_function("document.getElementById('Embeddings').board.panels[0].picture.isCurrent")
    moved, scrolled = board.evaluate(LOOKING), phone.evaluate("scrollY")
    assert moved["center"][0] > start["center"][0] + start["across"] / 10

    swipe(1, 0, -100)
    phone.wait_for_function(f"scrollY > {scrolled + 50}")
    assert board.evaluate(LOOKING) == moved
    expect(board.locator(".tooltip")).to_be_hidden()
