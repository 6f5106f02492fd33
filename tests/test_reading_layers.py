"""Downloads are sorted into their variables, and each one's classes, gaps and means are its own."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray as xr
from affine import Affine
from exactextract import exact_extract
from numpy.testing import assert_allclose, assert_array_equal
from reading_files import NORTH, PIXEL, WEST, albers, boxes, frame_of, noise, noted, write_raster
from scipy.io import netcdf_file

from geovista import Scene
from geovista.data.rasters import coverage, reading
from geovista.data.rasters.reading import read_raster
from geovista.data.rasters.streaming import RasterFiles
from geovista.data.scene import fingerprint

RAIN, HEAT = 800 + 50 * noise(12, 40), 12 + noise(12, 40, seed=1)
COVER = np.random.default_rng(0).choice(np.array([11, 41, 82], np.uint8), (12, 40))
PLACES = boxes((1, 1, 9, 9), (14.5, 2.5, 25.25, 7), (31, 0, 40, 12))


@pytest.fixture
def tif(tmp_path):
    def write(name, values, left=0, right=None, tags=None, colours=None, **options):
        path = write_raster(tmp_path / f"{name}.tif", values[..., left:right], albers(left), **options)
        with rasterio.open(path, "r+") as file:
            file.update_tags(1, **tags or {})
            if colours:
                file.write_colormap(1, {code: (code, 100, 255 - code) for code in colours})
        return path

    return write


def means_of(raster, polygons=PLACES, **options):
    scene = Scene.read(raster, polygons, id="id", **options)
    return scene.frame(scene.raster_means, scene.raster.bands)


def exact_means(path, polygons=PLACES):
    with rasterio.open(path) as file:
        return exact_extract(file, polygons.to_crs(file.crs), "mean", output="pandas")["mean"].to_numpy()


def scattered(transform, crs, seed=0):
    """Triangles from a tenth of a pixel to several pixels across, on a grid of 30 x 30."""
    random = np.random.default_rng(seed)
    corners = (
        random.uniform(3, 27, (40, 1, 2)) + random.normal(size=(40, 3, 2)) * np.geomspace(0.1, 2, 40)[:, None, None]
    )
    return frame_of(shapely.polygons(corners * [transform.a, transform.e] + [transform.c, transform.f]), crs)


@pytest.mark.parametrize(
    "crs, transform, pixel_km",
    [
        (4326, Affine(0.01, 0, 10, 0, -0.01, 60), None),
        (3857, Affine(1000, 0, 1_000_000, 0, -1000, 8_500_000), None),
        (32633, Affine(300, 0, 500_000, 0, -200, 5_000_000), None),
        (5070, albers(), 4 * 0.64),
        (5070, albers(), 0.5),
    ],
    ids=["degrees", "web mercator", "oblong", "coarsened", "refined"],
)
@pytest.mark.parametrize("polygon_crs", [4326, 3857])
def test_means_agree_with_exactextract_on_the_files_grid(tmp_path, monkeypatch, crs, transform, pixel_km, polygon_crs):
    monkeypatch.setattr(coverage, "BLOCK_VALUES", 1200)
    values = np.exp(3 * noise(30, 30))
    values[noise(30, 30, seed=1) > 1] = -1
    path = write_raster(tmp_path / "people.tif", values, transform, crs, nodata=-1)
    polygons = scattered(transform, crs).to_crs(polygon_crs)
    assert_allclose(means_of(path, polygons, pixel_km=pixel_km)["band_1"], exact_means(path, polygons), rtol=1e-4)


def test_means_of_overlapping_tiles_in_degrees_are_those_of_the_whole(tmp_path):
    values, transform = np.exp(noise(30, 30)), Affine(0.01, 0, 350, 0, -0.01, 40)  # that is, 10 degrees west
    for left, right in (0, 19), (12, 30):
        corner = Affine(0.01, 0, 350 + 0.01 * left, 0, -0.01, 40)
        write_raster(tmp_path / f"tiles/{left}.tif", values[:, left:right], corner, 4326, south_up=bool(left))
    whole, polygons = write_raster(tmp_path / "whole.tif", values, transform, 4326), scattered(transform, 4326)
    western = polygons.set_geometry(polygons.translate(-360))
    assert_allclose(means_of(tmp_path / "tiles", western)["band_1"], exact_means(whole, polygons), rtol=1e-5)


@pytest.mark.parametrize(
    "pattern",
    ["{0}_{1}", "{1}_{0}", "{0}/{1}", "{1}/{0}", "{1}/data/v2_{0}_{1}", "{0}_{1}/export", "{1}/{0}/image"],
)
@pytest.mark.parametrize("margin", [0, 3])
@pytest.mark.parametrize("variables", [("rain", "max_heat"), ("B4", "B10")])
def test_any_arrangement_gives_one_whole_band_for_each_variable(tif, tmp_path, pattern, margin, variables):
    for name, values in zip(variables, (RAIN, HEAT), strict=True):
        for place, left, right in ("west", 0, 13 + margin), ("middle", 13, 27 + margin), ("east", 27, 40):
            tif(pattern.format(name, place), values, left, right)
    pixels = read_raster(tmp_path).values()
    assert_allclose(np.sort(pixels, axis=-1), np.stack([HEAT, RAIN], -1), rtol=1e-6)


def test_layers_that_are_cut_differently_are_named_after_their_files(tif, tmp_path):
    tif("heat", HEAT), tif("rain_1", RAIN, 0, 9), tif("rain_2", RAIN, 9, 31), tif("rain_3", RAIN, 31)
    raster = read_raster(tmp_path)
    assert raster.bands == ["heat", "rain"]
    assert_array_equal(raster.values(), np.stack([HEAT, RAIN], -1))


@pytest.mark.parametrize("names", [None, ["mean"], ["Band 1"]])
@pytest.mark.parametrize("overlap", [1, 10])
def test_variables_that_overlap_in_part_stay_apart(tif, names, overlap):
    pixels = read_raster([tif("rain", RAIN, 0, 20, names=names), tif("heat", HEAT, 20 - overlap, names=names)]).values()
    assert_array_equal(pixels[:, :20, 0], RAIN[:, :20])
    assert_array_equal(pixels[:, 20 - overlap :, 1], HEAT[:, 20 - overlap :])


def test_tiles_that_were_saved_differently_are_still_tiles(tif, tmp_path):
    whole = np.rint(RAIN)
    tif("types/west", whole.astype(np.int16), 0, 30), tif("types/east", whole, 5)  # each is over the other's middle
    tif("lost/rain_1", whole, 0, 20, names=["rain"]), tif("lost/rain_2", whole, 20)
    tif("stems/n1", whole, 0, 20, names=["n1"]), tif("stems/n2", whole, 20, names=["n2"])
    for folder in ("types", "lost", "stems"):
        assert_array_equal(read_raster(tmp_path / folder).values(), whole[..., None])
    both = np.stack([RAIN, HEAT])
    swapped = [tif("a", both, 0, 20, names=["rain", "heat"]), tif("b", both[::-1], 20, names=["heat", "rain"])]
    assert_array_equal(read_raster(swapped).values(), both.transpose(1, 2, 0))


def test_files_that_could_be_either_are_asked_about(tif):
    is_west = np.arange(40) < 20
    years = [tif("rain_2018", RAIN, 0, 25, names=["rain"]), tif("rain_2019", RAIN + 5, 15, names=["rain"])]
    cut_out = [tif("ohio", np.where(is_west, RAIN, np.nan)), tif("iowa", np.where(is_west, np.nan, RAIN))]
    for files in years, cut_out:
        with pytest.raises(ValueError, match=r"\.tif and .*\.tif cover the same ground.*raster=\{"):
            read_raster(files)
    assert read_raster({"then": years[0], "now": years[1]}).bands == ["then", "now"]
    assert_array_equal(read_raster({"rain": cut_out}).values()[..., 0], RAIN)


def shares_of(tif, codes):
    return np.stack([exact_means(tif("mask", (code == COVER).astype(np.float32))) for code in codes], 1)


@pytest.mark.parametrize("header", [{"colours": range(200)}, {"tags": {"flag_values": "11, 41, 82, 95"}}])
def test_a_declared_map_of_classes_gives_the_shares_of_those_present(tif, header):
    means = means_of(tif("cover", COVER, **header), pixel_km=2)
    assert list(means) == ["class=11", "class=41", "class=82"]
    assert_allclose(means, shares_of(tif, [11, 41, 82]), atol=1e-6)


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32"])
def test_a_few_whole_numbers_are_asked_about_even_among_other_bands(tif, dtype):
    path = tif("stack", np.stack([noise(12, 40) * 20 + 100, COVER]).astype(dtype), names=["height", "cover"])
    with pytest.raises(ValueError, match=r"'cover' of .* holds 3 different whole numbers.*classes='cover'.*amounts="):
        means_of(path)
    assert_allclose(means_of(path, classes="cover").iloc[:, 1:], shares_of(tif, [11, 41, 82]), atol=1e-6)
    assert_allclose(means_of(path, amounts=["cover"])["cover"], exact_means(tif("codes", COVER)), rtol=1e-6)


def test_masks_percentages_and_values_with_units_are_amounts(tif):
    percent = np.random.default_rng(0).integers(0, 101, (12, 40), np.uint8)
    for values, tags in ((COVER == 11).astype(np.uint8) * 255, {}), (percent, {}), (COVER, {"units": "days"}):
        path = tif("layer", values, tags=tags)
        assert_allclose(means_of(path)["band_1"], exact_means(path), rtol=1e-6)
    with pytest.raises(ValueError, match="classes or amounts"):
        means_of(tif("trees", percent, colours=range(101)))


def test_tiles_with_different_classes_share_their_bands(tif):
    cover = np.where(np.arange(40) < 20, np.minimum(COVER, 41), np.maximum(COVER, 41))
    tiles = [tif("west", cover, 0, 20, colours=[11, 41]), tif("east", cover, 20, colours=[41, 82])]
    expected = cover[..., None] == [11, 41, 82]
    assert_array_equal(read_raster(tiles).values(), expected)
    assert_array_equal(np.concatenate([raster.values() for raster in RasterFiles(tiles)], 1), expected)
    assert_array_equal(RasterFiles(tif("kept apart", cover, 20, colours=[11, 41, 82]))[0].values(), expected[:, 20:])


@pytest.mark.parametrize(
    "tags",
    [
        {"valid_range": "{0,100}"},
        {"VALID_RANGE": "0 100"},
        {"valid_min": "0", "valid_max": "1e2"},
        {"valid_range": "-0.1, 10.1"},  # in real units
        {"missing_value": "{-3,250}"},
        {"flag_values": "-3, 250"},
    ],
)
def test_each_spelling_of_a_valid_range_marks_gaps(tif, tags):
    path = tif("leaves", np.array([[0, 100, 250, -3]], np.int16), scale=(0.1, 0), tags=tags)
    assert_allclose(read_raster(path).values().ravel(), [0, 10, np.nan, np.nan])


def test_a_range_that_fits_nothing_is_named_and_can_be_ignored(tif):
    path = tif("heat", HEAT, tags={"valid_range": "7500, 65535"})
    with pytest.raises(ValueError, match=r"nodata=\{'heat': \[\]\}"):
        means_of([tif("rain", RAIN), path])
    assert_allclose(means_of(path, nodata={"heat": []})["band_1"], exact_means(path), rtol=1e-6)


def test_one_layers_gaps_do_not_touch_anothers(tif):
    values = np.array([[0, 255, -9999, 0.5]], np.float32)
    layers = [tif("rain", values), tif("heat", values), tif("depth", values)]
    pixels = read_raster(layers, nodata={"heat": [0, 255], "depth.tif": []}).values()[0].T
    assert_array_equal(pixels, [[0, 255, np.nan, 0.5], [np.nan, np.nan, np.nan, 0.5], values[0]])
    assert_array_equal(read_raster(layers[0], nodata=[0, 255]).values().ravel(), pixels[1])


LON, LAT = 263 + 0.25 * np.arange(40), 40 + 0.25 * np.arange(12)
IN_DEGREES = frame_of([shapely.box(-96.9, 40.1, -96.8, 40.2), shapely.box(-95, 40.3, -91.4, 42)], 4326)


@pytest.fixture
def expected(tmp_path):
    """The means of RAIN and HEAT, with their first rows at 40 degrees north."""
    corner = Affine(0.25, 0, -97.125, 0, -0.25, 42.875)
    paths = [write_raster(tmp_path / f"{i}.tif", values[::-1], corner, 4326) for i, values in enumerate([RAIN, HEAT])]
    return np.stack([exact_means(path, IN_DEGREES) for path in paths], 1)


@pytest.mark.parametrize("axes", [("lat", "lon"), ("lon", "lat")])
@pytest.mark.parametrize("step", [1, -1])
def test_a_netcdf_file_gives_all_its_variables(tmp_path, expected, axes, step):
    with netcdf_file(path := tmp_path / "rain.nc", "w") as file:
        file.Conventions = "CF-1.6"
        for name, centres, units in ("lat", LAT[::step], "degrees_north"), ("lon", LON, "degrees_east"):
            file.createDimension(name, len(centres))
            axis = file.createVariable(name, "d", (name,))
            axis[:], axis.units = centres, units
        file.createDimension("ends", 2)
        file.createVariable("lat_bounds", "d", ("lat", "ends"))[:] = LAT[::step, None] + [-0.125, 0.125]
        for name, values in ("rain", RAIN[::step]), ("heat", HEAT[::step]):
            file.createVariable(name, "f", axes)[:] = values if axes[0] == "lat" else values.T
    assert_allclose(means_of(path, IN_DEGREES)[["rain", "heat"]], expected, rtol=1e-5)


def test_an_xarray_reads_like_its_file(expected):
    climate = xr.Dataset({"rain": (("lat", "lon"), RAIN), "heat": (("lon", "lat"), HEAT.T)}, {"lat": LAT, "lon": LON})
    for raster in climate, climate.to_dataarray(), [climate["rain"], climate["heat"][::-1, ::-1]]:
        assert_allclose(means_of(raster, IN_DEGREES)[["rain", "heat"]], expected, rtol=1e-5)


@pytest.mark.parametrize("is_unpacked", [False, True])
def test_an_xarray_keeps_its_crs_packing_and_gaps(is_unpacked):
    centres = {"y": NORTH - PIXEL * np.array([0.5, 1.5]), "x": WEST + PIXEL * np.array([0.5, 1.5])}
    crs = xr.DataArray(0, attrs={"crs_wkt": rasterio.CRS.from_epsg(5070).to_wkt()})
    packing = {"scale_factor": 0.1, "add_offset": 200.0, "_FillValue": 7, "valid_range": np.array([0, 100], np.int16)}
    packed = xr.Dataset(
        {"heat": (("y", "x"), np.array([[0, 100], [7, 101]], np.int16), packing)}, centres | {"crs": crs}
    )
    raster = read_raster((xr.decode_cf(packed) if is_unpacked else packed)["heat"])
    assert raster.transform == list(albers()[:6])
    assert_allclose(raster.values().ravel(), [200, 210, np.nan, np.nan])


def test_an_open_dataset_and_another_scene_lend_their_pixels(tif):
    scene = Scene.read(path := tif("rain", np.rint(RAIN).astype(np.int16), scale=(0.1, 3)), PLACES, id="id")
    with rasterio.MemoryFile(path.read_bytes()) as memory, memory.open() as dataset:
        for raster in dataset, scene, scene.raster:
            again = Scene.read(raster, PLACES, id="id")
            assert fingerprint(again, again.raster) == fingerprint(scene, scene.raster)
        assert not dataset.closed


@pytest.mark.parametrize("crs", [4326, 5070])
def test_a_table_with_no_raster_and_a_raster_with_no_table(tif, tmp_path, crs):
    places = PLACES.to_crs(crs)
    whole = Scene.read(path := tif("rain", RAIN), places, id="id")
    no_raster = Scene.read(None, places, id="id", out=tmp_path / "no raster")
    Scene.read(path, places[["id", "geometry"]], id="id").save(tmp_path / "no table")
    no_table = Scene.load(tmp_path / "no table")
    assert (no_raster.raster.pixels.shape[2], no_raster.raster_means.shape, no_table.table.shape) == (0, (3, 0), (3, 0))
    assert_array_equal(no_table.raster_means, whole.raster_means)
    assert_array_equal(no_raster.table, whole.table)
    assert_allclose(no_raster.raster.lonlat(no_raster.position), whole.raster.lonlat(whole.position), atol=1e-4)
    assert set(no_raster.spans[:, 3]) == {0, 1, 2} and not noted(no_raster, "off the raster")
    assert no_raster.geometry.to_crs(no_raster.output_crs).crs == places.crs
    for raster, table in (None, None), (path, pd.DataFrame({"id": places["id"]})):
        with pytest.raises(ValueError, match="No column is left"):
            Scene.read(raster, places[["id", "geometry"]], table, id="id")


def test_a_raster_too_large_for_memory_reaches_torch_uncopied(tif, monkeypatch):
    monkeypatch.setattr(reading, "IN_MEMORY_BYTES", 0)
    pixels = read_raster(tif("rain", RAIN)).pixels
    assert isinstance(pixels.base, np.memmap) and np.shares_memory(np.require(pixels, requirements="W"), pixels)
