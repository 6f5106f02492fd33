"""What a saved map really shows in a browser, read back from screenshots."""

import io

import folium
import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image
from pyproj import Transformer

from benchmarks.browsing import drag, map_titled, new_page
from geovista import Scene
from geovista.data.toy import scene_of_boxes, toy_raster
from geovista.maps.colors import Scale
from geovista.maps.pages import SheetMap
from geovista.maps.sheets import Fill, Panel, PixelLayer, Sheet

pytestmark = pytest.mark.xdist_group("report")  # so that one worker opens a browser for them all

SIZE, METRES, SCALE = 16, 5000, Scale("value", 0, 1)
PLACES = {
    "Seattle, where the grid is 16 degrees off north": ("EPSG:5070", -122.3, 47.6),
    "Fiji, across the date line": ("EPSG:32760", 179.95, -16.8),
}


@pytest.fixture(scope="module")
def page(browser):
    yield (page := new_page(browser, 1200, 720))
    assert page.errors == []


class Ground:
    """A file of random pixels and some round polygons, and points for which both are looked up without geovista."""

    def __init__(self, folder, crs, lon, lat):
        rng, to_lonlat = np.random.default_rng(0), Transformer.from_crs(crs, 4326, always_xy=True)
        corner = np.array(to_lonlat.transform(lon, lat, direction="INVERSE")) + np.array([-1, 1]) * SIZE * METRES / 2
        transform = rasterio.Affine(METRES, 0, corner[0], 0, -METRES, corner[1])
        layout = {"width": SIZE, "height": SIZE, "count": 1, "dtype": "float32", "crs": crs, "transform": transform}
        with rasterio.open(folder / "raster.tif", "w", **layout) as file:
            file.write(rng.integers(0, 2, (1, SIZE, SIZE)).astype("float32"))

        def disc(column, row, radius):
            return shapely.Point(corner + np.array([column, -row]) * METRES).buffer(radius * METRES)

        # A small polygon listed before a large one that covers it, and a ring with an island in its hole.
        shapes = [disc(4, 4, 1.5), disc(4, 5, 3.7), disc(11, 11, 4.5) - disc(11, 11, 2.5) | disc(11, 11, 1.2)]
        polygons = gpd.GeoDataFrame({"id": list("abc"), "value": [0.1, 0.9, 0.5]}, geometry=shapes, crs=crs)
        self.scene = Scene.read(folder / "raster.tif", polygons.to_crs(4326), id="id")

        # Points lie as near as 0.06 pixels to an edge, which is two pixels of the screen.
        positions = rng.integers(1, SIZE - 1, (300, 2)) + rng.choice([0.06, 0.5, 0.94], (300, 2))
        points = shapely.points(corner + positions * [METRES, -METRES])
        points = points[shapely.distance(shapely.union_all(polygons.boundary), points) > 0.06 * METRES]
        xy = shapely.get_coordinates(points)
        self.lon, self.lat = to_lonlat.transform(*xy.T)
        with rasterio.open(folder / "raster.tif") as file:
            self.pixel_values = np.concatenate(list(file.sample(xy)))
        self.polygon_values = np.select(
            [shapely.contains(shape, points) for shape in shapes], polygons["value"], np.nan
        )

    def sheet(self):
        height, width, _ = self.scene.raster.pixels.shape
        bounds = (0, 0, width, height)
        pixels = PixelLayer(self.scene.raster.values()[..., 0], SCALE, bounds)
        polygons = Fill(self.scene.table[:, 0], SCALE, np.arange(3))
        layers = {"Pixels": pixels, "Polygons": polygons}
        return Sheet("", "", 2, [Panel(title=title, layers=[layer], bounds=bounds) for title, layer in layers.items()])

    def colors_seen(self, page, panel):
        """The screen's colour at each point, and whether that point is in sight."""
        script = """([panel, points]) => points.map((point) => {
            const { map } = board.panels[panel], { x, y } = map.latLngToContainerPoint(point), size = map.getSize();
            const box = map.getContainer().getBoundingClientRect();
            return [box.left + x, box.top + y, x > 2 && y > 2 && x < size.x - 2 && y < size.y - 2];
        })"""
        x, y, is_in_sight = np.array(page.evaluate(script, [panel, np.c_[self.lat, self.lon].tolist()])).T
        screen = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)
        return screen[y.astype(int).clip(0, 719), x.astype(int).clip(0, 1199)], is_in_sight > 0


@pytest.fixture(params=PLACES)
def ground(request, tmp_path):
    return Ground(tmp_path, *PLACES[request.param])


def visit(page, sheet_map, folder):
    sheet_map.save(folder / "map.html")
    page.goto((folder / "map.html").as_uri())
    page.add_style_tag(
        content=".leaflet-control, .tooltip, .hovered { opacity: 0 } .leaflet-tile { opacity: 1 !important }"
    )
    board = page.locator(".board[data-drawn]")
    board.wait_for()
    return board


def assert_on_the_ground(page, ground):
    page.wait_for_function("board.shown.every(({ picture }) => picture.isCurrent)")
    for panel, values in enumerate([ground.pixel_values, ground.polygon_values]):
        seen, is_in_sight = ground.colors_seen(page, panel)
        expected = np.where(np.isnan(values)[:, None], [0xEE, 0xF0, 0xF4], SCALE.colors(values)[:, :3])
        assert is_in_sight.sum() > 30
        np.testing.assert_allclose(seen[is_in_sight], expected[is_in_sight], atol=3)


def test_layers_lie_on_the_ground_before_and_after_a_move(page, ground, tmp_path):
    board = visit(page, SheetMap(ground.scene, ground.sheet()), tmp_path)
    assert_on_the_ground(page, ground)

    before = page.evaluate("board.panels[0].looking")
    drag(page, map_titled(board, "Polygons"), 90, -60)
    page.mouse.wheel(0, -120)
    page.wait_for_function(f"board.panels[0].looking.across < {0.9 * before['across']}")
    assert_on_the_ground(page, ground)
    first, second = page.evaluate("board.shown.map((panel) => panel.looking.center)")
    assert first == pytest.approx(second, abs=0.05)
    assert first[0] < before["center"][0] - 1
    assert page.refused == []


def test_a_base_map_and_a_folium_marker_lie_on_the_ground(page, ground, tmp_path):
    def answer(route):  # each tile has one colour, which tells its address
        z, x, y = map(int, route.request.url.split("/")[-3:])
        Image.new("RGB", (256, 256), (z, x % 4 * 80, y % 4 * 80)).save(png := io.BytesIO(), "png")
        route.fulfill(body=png.getvalue(), content_type="image/png")

    page.route("http://127.0.0.1/tiles/**", answer)
    tiles = folium.TileLayer("http://127.0.0.1/tiles/{z}/{x}/{y}", attr="Made-up tiles")
    sheet_map = SheetMap(ground.scene, Sheet("", "", 2, [Panel(title="", layers=[], bounds=(0, 0, SIZE, SIZE))]), tiles)
    folium.CircleMarker([ground.lat[0], ground.lon[0]], 4, stroke=False, fill_color="#f00", fill_opacity=1).add_to(
        sheet_map
    )
    board = visit(page, sheet_map, tmp_path)
    page.wait_for_function("!document.querySelector('.leaflet-tile:not(.leaflet-tile-loaded)')")

    seen, _ = ground.colors_seen(page, 0)
    assert seen[0].tolist() == [255, 0, 0]
    z = int(np.median(seen[:, 0]))
    tile = 2**z * np.c_[ground.lon / 360 + 0.5, 0.5 - np.arcsinh(np.tan(np.radians(ground.lat))) / (2 * np.pi)]
    is_clear = (abs(tile % 1 - 0.5) < 0.485).all(1) & (np.hypot(*(tile - tile[0]).T) > 0.05)
    assert len(np.unique(tile.astype(int), axis=0)) >= 4
    np.testing.assert_array_equal(seen[is_clear, 1:], tile[is_clear].astype(int) % 4 * 80)
    assert "Made-up tiles" in board.text_content()


def test_73000_polygons_make_a_small_page_that_knows_each_one(page, tmp_path):
    corners = np.indices((270, 271)).reshape(2, -1).T[:73_000] / 16
    scene = scene_of_boxes(toy_raster(17), np.c_[corners, corners + 1 / 16], n_columns=384)
    fill = Fill(scene.table[:, 0], Scale.over("first column", scene.table[:, 0]), np.arange(len(scene)))
    board = visit(
        page, SheetMap(scene, Sheet("", "", 2, [Panel(title="All", layers=[fill], bounds=(0, 0, 17, 17))])), tmp_path
    )
    assert (tmp_path / "map.html").stat().st_size < 2e6  # the table alone is 112 MB

    page.evaluate("(position) => board.panels[0].look({ center: position, across: 1 })", scene.position[54321].tolist())
    page.wait_for_function("board.panels[0].picture.isCurrent")
    map_titled(board, "All").hover()
    name, value = board.locator(".tooltip :is(strong, b)").all_text_contents()
    assert (name, float(value)) == ("p54321", pytest.approx(scene.table[54321, 0], rel=1e-3))
