"""Rasters as users have them give the right pixels and the right polygon means."""

import multiprocessing
import os
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from operator import getitem

import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.enums import ColorInterp, Resampling
from reading_files import NORTH, PIXEL, WEST, albers, boxes, frame_of, noise, noted, write_raster

from geovista import GeoViSTA, Scene
from geovista.data.rasters import coverage, grids, warping
from geovista.data.rasters import reading as rasters
from geovista.data.rasters.alphaearth import BANDS, quantise
from geovista.data.rasters.reading import read_raster
from geovista.data.rasters.streaming import RasterFiles
from geovista.data.scene import directions, fingerprint


@pytest.fixture
def tif(tmp_path):
    return lambda values, *args, name="raster.tif", **options: write_raster(tmp_path / name, values, *args, **options)


@pytest.fixture
def small_blocks(monkeypatch):
    for module in (grids, warping, coverage):
        monkeypatch.setattr(module, "BLOCK_VALUES", 2**11)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=0)


def decoded(codes):
    return np.sign(codes) * (codes / 127.5) ** 2


def box_means(values, side):
    n_bands, height, width = values.shape
    return np.nanmean(values.reshape(n_bands, height // side, side, width // side, side), (2, 4))


def bands_first(raster):
    return raster.values().transpose(2, 0, 1)


def test_a_south_up_file_gives_the_same_scene(tif):
    values = noise(16, 16) + 100 * (np.arange(16, dtype=np.float32) < 8)[:, None]
    north_up, south_up = (
        Scene.read(tif(values, south_up=flip), boxes((0, 0, 16, 8)), id="id") for flip in (False, True)
    )
    assert fingerprint(north_up, north_up.raster) == fingerprint(south_up, south_up.raster)
    assert south_up.raster.transform == north_up.raster.transform
    assert_allclose(south_up.raster_means, [[values[:8].mean()]], rtol=1e-6)


def test_a_rotated_raster_is_warped(tif):
    cos, sin = PIXEL * np.cos(0.5), PIXEL * np.sin(0.5)
    column, row = np.meshgrid(np.arange(60) + 0.5, np.arange(60) + 0.5)
    east_km = (cos * column + sin * row) / 1000
    path = tif(east_km, Affine(cos, sin, WEST, sin, -cos, NORTH))
    scene = Scene.read(path, boxes((30, 0, 40, 10), (40, 10, 50, 20)), id="id")
    assert_allclose(scene.raster_means[:, 0], [35 * 0.64, 45 * 0.64], atol=0.05)
    assert noted(scene, "warped")


@pytest.mark.parametrize("angle", [0.03, 0.4, np.pi / 4])
def test_warping_is_close_to_the_true_area_mean(tif, angle):
    values, cos, sin = noise(90, 90), 200 * np.cos(angle), 200 * np.sin(angle)
    raster = read_raster(tif(values, Affine(cos, sin, WEST, sin, -cos, NORTH)), pixel_km=1.1)
    to_source = pyproj.Transformer.from_crs(raster.crs, 5070, always_xy=True).transform
    height, width, _ = raster.pixels.shape
    across, down = (np.mgrid[: 20 * height, : 20 * width][::-1] + 0.5) / 20  # 400 samples of each new pixel
    x, y = to_source(raster.transform[2] + 1100 * across, raster.transform[5] - 1100 * down)
    column, row = np.floor(np.tensordot([[cos, sin], [sin, -cos]], [x - WEST, y - NORTH], 1) / 200**2).astype(int)
    samples = np.pad(values, 99, constant_values=np.nan)[row + 99, column + 99]
    expected = samples.reshape(height, 20, width, 20).mean((1, 3))
    is_inside = np.isfinite(expected)
    assert np.corrcoef(raster.values()[is_inside, 0], expected[is_inside])[0, 1] > 0.85


def test_alphaearth_codes_are_decoded_before_they_are_averaged(tif):
    path = tif(np.array([[127, -64], [0, -128]], np.int8), names=["A00"], nodata=-128)
    assert_allclose(read_raster(path).values().ravel(), [0.9922, -0.2520, 0, np.nan], atol=1e-4)
    mean = (0.99217 - 0.25196) / 3
    assert_allclose(read_raster(path, pixel_km=1.28).values(), mean, atol=1e-4)
    assert_allclose(Scene.read(path, boxes((0, 0, 2, 2)), id="id").raster_means, mean, atol=1e-4)


@pytest.mark.parametrize("names", [BANDS, None], ids=["named", "unnamed"])
@pytest.mark.parametrize("saved_as", ["int8", "int16", "float64 with NaN", "float64 with zeros"])
def test_a_users_alphaearth_file_is_read_right_by_default(tif, saved_as, names):
    codes = quantise(unit(noise(64, 1, 1) + noise(64, 8, 8, seed=1)))
    codes[:, :3, :2] = -128
    vectors = np.where(codes == -128, np.nan, decoded(codes))
    stored = {"int8": codes, "int16": codes.astype(np.int16), "float64 with NaN": vectors}.get(
        saved_as, np.nan_to_num(vectors)
    )
    path = tif(stored, names=names, south_up=saved_as == "int8")
    raster, coarse = read_raster(path), read_raster(path, pixel_km=4 * 0.64)
    assert (raster.is_unit_vector, raster.bands, raster.pixels.dtype) == (True, BANDS, np.float16)
    assert_allclose(bands_first(raster), unit(vectors), atol=1e-3)
    assert_allclose(bands_first(coarse), unit(box_means(vectors, 4)), atol=2e-3)


def test_other_rasters_of_64_bands_are_not_taken_for_alphaearth(tif):
    values = np.random.default_rng(0).integers(-100, 100, (64, 4, 4), np.int8)
    raster = read_raster(tif(values))
    assert not raster.is_unit_vector
    assert_array_equal(bands_first(raster), values)


@pytest.mark.parametrize("factors, is_used", [([2, 4, 8, 16], True), ([2, 4], False)])
def test_only_the_overviews_of_a_published_alphaearth_tile_are_used(tif, factors, is_used):
    codes = quantise(unit(noise(64, 16, 16)))
    path = tif(codes, names=BANDS, south_up=True, nodata=-128)
    with rasterio.open(path, "r+") as file:
        file.build_overviews(factors, Resampling.nearest)  # unlike a mean, so that we can tell which was read
    with rasterio.open(path, overview_level=1) as file:
        expected = decoded(file.read()[:, ::-1]) if is_used else box_means(unit(decoded(codes)), 4)
    assert_allclose(bands_first(read_raster(path, pixel_km=4 * 0.64)), unit(expected), atol=2e-3)


@pytest.mark.parametrize(
    "gap, declared, given",
    [
        (np.nan, None, None),
        (-9999, -9999, None),
        (-9999, None, None),
        (-3.4e38, None, None),
        (np.inf, None, None),
        (0, 0, None),
        (-1.1, None, -1.1),
    ],
)
def test_every_spelling_of_nodata_is_a_gap(tif, gap, declared, given):
    values = noise(8, 8)
    path = tif(np.where(np.arange(8) < 4, values, np.float32(gap)), nodata=declared)
    scene = Scene.read(path, boxes((2, 0, 6, 8), (6, 0, 8, 8)), id="id", nodata=given)
    assert_array_equal(scene.raster.values()[..., 0], np.where(np.arange(8) < 4, values, np.nan))
    assert_allclose(scene.raster_means[:, 0], [values[:, 2:4].mean(), np.nan], atol=1e-6)
    assert noted(scene, "Kept 1 polygon lying off the raster or on nodata alone: '02'")


def test_a_half_empty_raster_trains_and_embeds_alike_for_nan_and_a_sentinel(tif):
    polygons = boxes(*[(left, top, left + 8, top + 8) for left in range(0, 32, 8) for top in range(0, 32, 8)])
    embeddings = []
    for gap in np.nan, -9999:
        path = tif(np.where(np.arange(32) < 16, noise(32, 32), np.float32(gap)), nodata=gap, name=f"{gap}.tif")
        scene = Scene.read(path, polygons, id="id")
        embeddings.append(GeoViSTA("tiny").fit(scene, steps=6, progress=False).transform(scene, progress=False))
    assert np.isnan(scene.raster_means[8:]).all() and np.isfinite(embeddings[0]).all(axis=None)
    assert not embeddings[0].duplicated().any()  # those on nodata still differ, by their rows
    assert_array_equal(*embeddings)


def test_an_alpha_band_and_a_mask_mark_gaps(tif):
    picture = np.full((4, 4, 4), 255, np.uint8)
    picture[3, 0] = 0
    with_alpha, with_mask = tif(picture, photometric="RGB", alpha="YES"), tif(picture[:3], name="masked.tif")
    with rasterio.open(with_mask, "r+") as file:
        file.write_mask(picture[3] > 0)
    for path in (with_alpha, with_mask):
        assert_array_equal(bands_first(read_raster(path)), np.where(picture[3] > 0, picture[:3], np.nan))


def test_a_fourth_band_that_gdal_calls_alpha_is_kept_if_it_holds_measurements(tif):
    values = np.random.default_rng(0).integers(1, 255, (4, 8, 8), np.uint8)  # red, green, blue and near infrared
    with rasterio.open(path := tif(values)) as file:
        assert file.colorinterp[3] == ColorInterp.alpha
    assert_array_equal(bands_first(read_raster(path)), values)


@pytest.mark.parametrize("dtype, stored", [("int16", np.int16), ("uint8", np.int16), ("uint16", np.float32)])
def test_scale_and_offset_are_applied_and_means_are_not_rounded(tif, dtype, stored):
    codes = np.random.default_rng(0).integers(0, 9, (2, 8, 8)).astype(dtype)
    path, values = tif(codes, scale=(0.1, -5), nodata=0), np.where(codes == 0, np.nan, codes * 0.1 - 5)
    assert read_raster(path).pixels.dtype == stored
    assert_allclose(bands_first(read_raster(path)), values, rtol=1e-6)
    assert_allclose(bands_first(read_raster(path, pixel_km=2.56)), box_means(values, 4), rtol=1e-6)
    assert_allclose(Scene.read(path, boxes((0, 0, 8, 8)), id="id").raster_means, box_means(values, 8).T[0], rtol=1e-6)


def test_a_map_of_classes_becomes_shares(tif):
    with rasterio.open(
        path := tif(np.array([[41, 82], [41, 0]], np.uint8), nodata=0, photometric="palette"), "r+"
    ) as file:
        file.write_colormap(1, {0: (0, 0, 0), 11: (0, 0, 255), 41: (0, 128, 0), 82: (200, 150, 0)})
    raster = read_raster(path, pixel_km=1.28)
    assert raster.bands == ["class=41", "class=82"]
    assert_allclose(raster.values().ravel(), [2 / 3, 1 / 3])


def write_vrt(path, source, size):
    transform = ", ".join(map(str, albers().to_gdal()))
    band = f'<SimpleSource><SourceFilename relativeToVRT="1">{source.name}</SourceFilename></SimpleSource>'
    path.write_text(
        f'<VRTDataset rasterXSize="{size}" rasterYSize="{size}"><SRS>EPSG:5070</SRS><GeoTransform>{transform}'
        f'</GeoTransform><VRTRasterBand dataType="Float32" band="1">{band}</VRTRasterBand></VRTDataset>'
    )
    return path


def test_a_cog_and_a_vrt_read_like_a_geotiff(tif, tmp_path):
    cog = tif(values := noise(8, 8), driver="COG")
    for path in (cog, write_vrt(tmp_path / "view.vrt", cog, 8)):
        assert_array_equal(read_raster(path).values()[..., 0], values)


@pytest.mark.parametrize("pixel_km", [None, 3 * 0.64, 1.0])
def test_a_folder_of_tiles_reads_like_one_file(tif, tmp_path, pixel_km, small_blocks):
    values = noise(2, 30, 30)
    values[:, 17:, 13:] = np.nan  # this tile is absent
    tif(values[:, :17, :13], name="tiles/a.tif")
    tif(values[:, :17, 13:], albers(13, 0), name="tiles/deeper/b.TIFF", south_up=True)
    tif(values[:, 17:, :13], albers(0, 17), name="tiles/c.tif")
    (tmp_path / "tiles/._a.tif").write_text("left by macOS")
    whole, tiled = (read_raster(path, pixel_km=pixel_km) for path in (tif(values), tmp_path / "tiles"))
    assert (tiled.transform, tiled.bands) == (whole.transform, whole.bands)
    assert_allclose(tiled.values(), whole.values(), atol=1e-5)


def test_layers_on_different_grids_are_stacked(tif):
    fine, coarse = noise(16, 16), np.arange(16, dtype=np.int16).reshape(4, 4)
    rain = tif(np.full((20, 20), 3.5), Affine(0.1, 0, -97, 0, -0.1, 42), 4326, name="rain.tif")
    layers = [tif(coarse, albers(pixel=4 * PIXEL), name="height.tif"), tif(fine, name="green.tif"), rain]
    scene = Scene.read(layers, boxes((4, 4, 12, 8)), id="id")
    assert (scene.raster.bands, scene.raster.pixel_km) == (["height", "green", "rain"], 0.64)
    assert_allclose(scene.raster_means[0], [5.5, fine[4:8, 4:12].mean(), 3.5], atol=1e-5)


def test_years_are_never_blended(tif, tmp_path):
    for year in (2018, 2019):
        for column in (0, 4):
            tif(np.full((4, 4), year, np.int16), albers(column), name=f"apart/{year}/{column}.tif", names=["ndvi"])
            tif(np.full((4, 4), year, np.int16), albers(column), name=f"mixed/{year}_{column}.tif", names=["ndvi"])
    for raster in read_raster(tmp_path / "apart"), read_raster(tmp_path / "mixed"):
        assert raster.bands == ["2018_ndvi", "2019_ndvi"]
        assert_array_equal(raster.values(), np.full((4, 8, 2), [2018, 2019]))


def to_lonlat(crs, x, y):
    return pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)


def direction_raster(tif, transform, crs, height, width, **options):
    """Three bands that say where on Earth each pixel is, so that any misplacement shows."""
    column, row = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
    lon, lat = to_lonlat(crs, transform.c + transform.a * column, transform.f + transform.e * row)
    return tif(directions(lon, lat).transpose(2, 0, 1), transform, crs, **options)


def misplacement_px(raster):
    """How far each pixel's value says that it lies from where the Raster puts it."""
    height, width, _ = raster.pixels.shape
    where = raster.lonlat(np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1) + 0.5)
    return np.linalg.norm(raster.values() - directions(*np.moveaxis(where, -1, 0)), axis=-1) * 6371 / raster.pixel_km


@pytest.mark.parametrize("west", [-180, 0])
@pytest.mark.parametrize(
    "corners, centre",
    [
        ([(177, -19), (-177, -19), (-177, -15), (177, -15)], (180, -17)),
        ([(-3, 50), (3, 50), (3, 54), (-3, 54)], (0, 52)),
        ([(0, 86), (90, 86), (179, 86), (-90, 86)], (0, 90)),
        ([(-180, -90), (180, -90), (180, -86), (-180, -86)], (0, -90)),
    ],
    ids=["date line", "Greenwich", "north pole", "south pole"],
)
def test_a_global_raster_is_read_anywhere(tif, corners, centre, west):
    path = direction_raster(tif, Affine(0.5, 0, west, 0, -0.5, 90), 4326, 360, 720)
    scene = Scene.read(path, frame_of([shapely.Polygon(corners)], 4326), id="id")
    assert misplacement_px(scene.raster).max() < 0.75
    assert_allclose(scene.raster_means[0], directions(*np.array(centre)), atol=0.004)
    assert 1e5 < np.expm1(scene.shape[0, 0]) < 7e5


@pytest.mark.parametrize(
    "crs, transform, is_kept",
    [
        (3857, Affine(1000, 0, 1_000_000, 0, -1000, 8_500_000), False),  # Norway, stretched twofold
        (2263, Affine(1000, 0, 950_000, 0, -1000, 250_000), False),  # New York, in feet
        (32633, Affine(300, 0, 500_000, 0, -200, 5_000_000), False),  # pixels that are not square
        (32760, Affine(1000, 0, 800_000, 0, -1000, 8_150_000), True),  # across the date line
        (3031, Affine(1000, 0, -20_000, 0, -1000, 20_000), True),  # the South Pole
    ],
)
def test_pixels_and_areas_are_true_on_the_ground_in_any_crs(tif, crs, transform, is_kept):
    path = direction_raster(tif, transform, crs, 40, 40)
    polygons = frame_of([shapely.affinity.affine_transform(shapely.box(8, 8, 30, 30), transform.to_shapely())], crs)
    scene, geod = Scene.read(path, polygons, id="id"), pyproj.Geod(ellps="WGS84")
    assert (pyproj.CRS(scene.raster.crs).to_epsg(100) == crs) == is_kept
    assert np.nanmedian(misplacement_px(scene.raster)) < 0.2
    area_km2 = abs(geod.geometry_area_perimeter(polygons.to_crs(4326).geometry[0])[0]) / 1e6
    assert_allclose(np.expm1(scene.shape[0, 0]), area_km2, rtol=0.005)
    start, east, south = scene.raster.lonlat(scene.position[0] + [[0, 0], [1, 0], [0, 1]])
    assert_allclose([geod.inv(*start, *end)[2] / 1000 for end in (east, south)], scene.raster.pixel_km, rtol=0.05)


def test_tiles_of_two_utm_zones_make_one_mosaic(tif, tmp_path, small_blocks):
    for crs, west in [(32614, 720_000), (32615, 220_000)]:  # they overlap around 96 degrees west
        direction_raster(
            tif, Affine(1000, 0, west, 0, -1000, 4_400_000), crs, 60, 60, name=f"zones/{crs}.tif", names=list("xyz")
        )
    error = misplacement_px(raster := read_raster(tmp_path / "zones", pixel_km=2))
    assert len(raster.bands) == 3
    assert np.nanmedian(error) < 0.05 and np.nanmax(error) < 1
    assert np.isfinite(error[15, 1:-3]).all()


def test_fine_pixels_are_coarsened_and_a_wide_raster_is_cropped(tif):
    values = noise(1536, 1536)
    squares = [(left, top, left + 100, top + 100) for left in range(0, 1500, 100) for top in range(0, 1500, 100)]
    scene = Scene.read(path := tif(values), boxes(*squares), id="id")
    assert scene.raster.pixel_km == 4 * 0.64  # 25 squares fill 500 pixels
    assert_allclose(scene.raster_means[:, 0], box_means(values[None, :1500, :1500], 100)[0].T.ravel(), atol=1e-6)
    small = Scene.read(path, boxes((700, 0, 710, 10)), id="id")
    assert_array_equal(small.raster.values()[..., 0], values[:266, 444:966])


def test_a_stored_scene_is_written_in_blocks(tif, tmp_path, monkeypatch):
    path, polygons = tif(noise(16, 512, 512)), boxes((0, 0, 512, 512), (3.5, 250.5, 90, 400))
    in_memory = Scene.read(path, polygons, id="id", pixel_km=0.64)
    for module in (grids, coverage):
        monkeypatch.setattr(module, "BLOCK_VALUES", 2**16)
    tracemalloc.start()
    stored = Scene.read(path, polygons, id="id", pixel_km=0.64, out=tmp_path / "scene")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < stored.raster.pixels.nbytes / 3
    assert_allclose(stored.raster_means, in_memory.raster_means, atol=1e-7)
    assert_array_equal(stored.spans, in_memory.spans)
    monkeypatch.setattr(rasters, "IN_MEMORY_BYTES", 0)
    assert fingerprint(stored.raster) == fingerprint(in_memory.raster) == fingerprint(read_raster(path))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_unusable_rasters_are_refused_by_name(tif, tmp_path):
    values, world = noise(200, 200), Affine(1.8, 0, -180, 0, -0.9, 90)
    cut = tif(values, name="cut.tif", driver="COG", blocksize=128)
    cut.write_bytes(cut.read_bytes()[:-20_000])
    (tmp_path / "text.tif").write_text("<html>Not found</html>")
    for path, message in [
        (tmp_path / "absent.tif", "No such file"),
        (tmp_path / "text.tif", "not recognized"),
        (cut, "cut.tif is damaged or incomplete"),
        (tif(values, crs=None, name="bare.tif"), "has no coordinate system"),
        (tif(values, Affine.identity(), name="photo.tif"), "does not say where its pixels lie"),
        (tif(values, crs=4326, name="metres.tif"), "claims to be in degrees"),
        (tif(values, world, 4326, name="world.tif"), "spans too much of the Earth"),
        (tif(values.astype(np.complex64), name="radar.tif"), "complex numbers"),
    ]:
        with pytest.raises((ValueError, OSError), match=message):
            read_raster(path)
    assert_array_equal(read_raster(tmp_path / "bare.tif", raster_crs="EPSG:5070").values()[..., 0], values)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_workers_read_the_same_tiles(tif, method):
    tiles = noise(3, 16, 16)
    files = RasterFiles([tif(tile, name=f"{i}.tif", compress="deflate") for i, tile in enumerate(tiles)])
    assert_array_equal(files[0].values()[..., 0], tiles[0])
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        read = list(pool.map(getitem, [files] * 6, order := [0, 1, 1, 2, 2, 0]))
    assert_array_equal([raster.values()[..., 0] for raster in read], tiles[order])
    assert_array_equal([raster.values()[..., 0] for raster in files], tiles)


def test_a_cached_tile_is_reused_until_a_file_behind_it_changes(tif, tmp_path, monkeypatch):
    source, cache = tif(noise(8, 8)), tmp_path / "cache"
    view = write_vrt(tmp_path / "outer.vrt", write_vrt(tmp_path / "inner.vrt", source, 8), 8)
    RasterFiles(view, cache)[0]
    with monkeypatch.context() as patch:
        patch.delattr("geovista.data.rasters.streaming.read_raster")
        assert_array_equal(RasterFiles(view, cache)[0].values()[..., 0], noise(8, 8))
    before = source.stat()
    os.utime(tif(noise(8, 8, seed=1)), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_array_equal(RasterFiles(view, cache)[0].values()[..., 0], noise(8, 8, seed=1))
    assert RasterFiles(view, cache, pixel_km=1.28)[0].pixels.shape == (4, 4, 1)
