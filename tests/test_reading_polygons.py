"""Polygons as users have them land on the right pixels."""

import json
import zipfile

import geopandas as gpd
import numpy as np
import pytest
import shapely
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from reading_files import NORTH, PIXEL, WEST, boxes, frame_of, noise, noted, write_raster

from geovista import Scene
from geovista.data import polygons
from geovista.data.polygons import read_polygons
from geovista.data.rasters import coverage
from geovista.data.scene import ranges

VALUES = noise(16, 16)


@pytest.fixture
def raster(tmp_path):
    return write_raster(tmp_path / "raster.tif", VALUES)


def in_pixels(*wkt):
    outlines = gpd.GeoSeries.from_wkt(wkt).affine_transform([PIXEL, 0, 0, -PIXEL, WEST, NORTH])
    return frame_of(outlines)


def test_a_polygon_smaller_than_a_pixel_has_a_mean(tmp_path):
    side, path = 100 / PIXEL, write_raster(tmp_path / "raster.tif", np.array([[7, 0], [2, 4]], np.int16))
    scene = Scene.read(path, boxes((0, 0, side, side), (1 - side / 2, 1.2, 1 + side / 2, 1.2 + side)), id="id")
    assert_allclose(scene.raster_means[:, 0], [7, 3])
    assert scene.spans.tolist() == [[0, 0, 1, 0], [1, 0, 2, 1]]


@pytest.mark.parametrize("seed", range(4))
def test_means_and_spans_agree_with_intersecting_every_pixel(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(coverage, "BLOCK_VALUES", 40)  # many strips and batches
    rng, values = np.random.default_rng(seed), noise(2, 16, 16, seed=seed)
    values[rng.random(values.shape) < 0.2] = np.nan
    corners = rng.uniform(-2, 18, (20, 1, 2)) + rng.normal(size=(20, 6, 2)) * rng.uniform(0.05, 5, (20, 1, 1))
    tangled = frame_of(shapely.polygons(corners * [PIXEL, -PIXEL] + [WEST, NORTH]))
    scene = Scene.read(write_raster(tmp_path / "raster.tif", values), tangled, id="id")
    cells = boxes(*[(left, top, left + 1, top + 1) for top in range(16) for left in range(16)]).geometry.to_numpy()
    areas = shapely.area(shapely.intersection(scene.geometry.to_numpy()[:, None], cells))
    with np.errstate(invalid="ignore"):
        expected = areas @ np.nan_to_num(values).reshape(2, -1).T / (areas @ np.isfinite(values).reshape(2, -1).T)
    assert_allclose(scene.raster_means, expected, atol=1e-5)
    row, start, stop, polygon = scene.spans.T
    is_touched = np.zeros_like(areas, bool)
    is_touched[np.repeat(polygon, stop - start), ranges(16 * row + start, 16 * row + stop)] = True
    assert_array_equal(is_touched, areas > 1e-9 * PIXEL**2)
    assert (np.diff(16 * row + start) >= 0).all()
    assert shapely.intersects_xy(scene.geometry.to_numpy(), *(scene.position * [PIXEL, -PIXEL] + [WEST, NORTH]).T).all()


@pytest.mark.parametrize("crs", [4326, 3857, 3419])
def test_polygons_in_another_crs_match_projected_ones(raster, crs):
    own = boxes((0.5, 0.5, 7.25, 9.5), (9.5, 3.5, 15.5, 12.5))
    expected, scene = (Scene.read(raster, frame, id="id") for frame in (own, own.to_crs(crs)))
    assert_array_equal(scene.spans, expected.spans)
    for name in ("position", "shape", "raster_means"):
        assert_allclose(getattr(scene, name), getattr(expected, name), atol=1e-4)


def test_a_missing_or_wrong_crs_is_asked_for(raster):
    bare = boxes((0, 0, 4, 4)).set_crs(None, allow_override=True)
    for frame, message in [(bare, "no coordinate system"), (bare.set_crs(4326), "not longitudes and latitudes")]:
        with pytest.raises(ValueError, match=f"{message}.*polygon_crs"):
            Scene.read(raster, frame, id="id")
        assert_allclose(
            Scene.read(raster, frame, id="id", polygon_crs=5070).raster_means, VALUES[:4, :4].mean(), atol=1e-6
        )
    with pytest.raises(ValueError, match="'Kansas' is not a coordinate system"):
        Scene.read(raster, bare, id="id", polygon_crs="Kansas")


def test_polygons_on_another_continent_are_refused_with_both_extents(raster, tmp_path):
    with pytest.raises(ValueError, match=r"longitude 2\.000 to 3\.000, latitude 48.*longitude -96\.000 to -95"):
        Scene.read(raster, frame_of([shapely.box(2, 48, 3, 49)], 4326), id="id", out=tmp_path / "scene")
    assert [path.name for path in tmp_path.iterdir()] == ["raster.tif"]


def test_polygons_off_the_raster_are_kept_and_do_not_move_the_grid(raster):
    kansas, guam = boxes((0, 0, 4, 4)).to_crs(4326).geometry[0], shapely.box(144.6, 13.2, 145, 13.7)
    scene = Scene.read(raster, frame_of([guam, kansas], 4326), id="id")
    assert_array_equal(scene.raster.values()[..., 0], VALUES)
    assert set(scene.spans[:, 3]) == {1} and np.isnan(scene.raster_means[0]).all() and np.isfinite(scene.shape).all()
    assert noted(scene, "Kept 1 polygon lying off the raster")


def test_a_polygon_at_the_antipodes_does_not_cover_the_grid(tmp_path):
    spain = write_raster(tmp_path / "spain.tif", VALUES, Affine(0.25, 0, -6, 0, -0.25, 42), 4326)
    scene = Scene.read(spain, frame_of([shapely.box(-5, 39, -3, 41), shapely.box(172, -43, 179, -37)], 4326), id="id")
    assert scene.ids.tolist() == ["01"] and noted(scene, "too far round the Earth for the grid: '02'")


def test_a_long_edge_follows_its_parallel(raster):
    scene = Scene.read(raster, frame_of([shapely.box(-102, 37, -94.6, 41.5)], 4326), id="id")
    assert_allclose(scene.geometry.to_crs(4326).total_bounds, [-102, 37, -94.6, 41.5], atol=1e-6)
    assert scene.geometry.to_crs(4326).iloc[0].hausdorff_distance(shapely.box(-102, 37, -94.6, 41.5)) < 1e-6
    assert shapely.get_num_coordinates(scene.geometry.iloc[0]) > 50


def test_invalid_empty_and_multi_part_shapes(raster):
    square = "((0 0, 2 0, 2 2, 0 2, 0 0))"
    frame = in_pixels(
        "POLYGON ((0 0, 4 4, 4 0, 0 4, 0 0))",
        "POLYGON EMPTY",
        None,
        f"MULTIPOLYGON ({square}, ((8 8, 10 8, 10 10, 8 10, 8 8)))",
        f"GEOMETRYCOLLECTION (POLYGON {square}, LINESTRING (5 5, 9 9))",
        "LINESTRING (1 1, 5 2, 3 7)",
        "POLYGON ((1 1, 2 2, 3 3, 1 1))",
        f"MULTIPOLYGON ({square}, ((1 0, 3 0, 3 2, 1 2, 1 0)))",
    )
    frame.geometry = frame.geometry.force_3d(12)
    untouched, scene = frame.copy(), Scene.read(raster, frame, id="id")
    assert scene.ids.tolist() == ["01", "04", "05", "08"] and scene.table[:, 0].tolist() == [0.5, 3.5, 4.5, 7.5]
    assert_allclose(scene.geometry.area / PIXEL**2, [8, 8, 4, 6])
    assert_allclose(scene.raster_means[1], (VALUES[:2, :2].mean() + VALUES[8:10, 8:10].mean()) / 2, atol=1e-6)
    assert noted(scene, "Left out 4 shapes") and noted(scene, "Repaired the invalid outline of 2 polygons: '01', '08'")
    assert frame.equals(untouched)


@pytest.mark.parametrize("name", ["a.gpkg", "a.parquet", "a.geojson", "a.shp", "a.fgb", "flat.zip", "nested.zip"])
def test_every_format_gives_the_same_scene(raster, tmp_path, name):
    frame, path = boxes((0.5, 0.5, 7.25, 9.5), (9.5, 3.5, 15.5, 12.5)).to_crs(4326), tmp_path / name
    frame = frame.assign(NAME=["Añasco", "Dürrn"])
    if path.suffix == ".zip":
        frame.to_file(tmp_path / "a.shp")
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("__MACOSX/._a.shp", "left by macOS")
            for part in tmp_path.glob("a.*"):
                archive.write(part, "folder/" * (name == "nested.zip") + part.name)
    elif path.suffix == ".parquet":
        frame.set_index("id").rename_geometry("geom").to_parquet(path)
    else:
        frame.to_file(path, **{"SPATIAL_INDEX": "NO"} if path.suffix == ".fgb" else {})
    scene, expected = Scene.read(raster, path, id="ID"), Scene.read(raster, frame, id="id")
    assert (scene.ids.tolist(), scene.names.tolist(), scene.columns) == (["01", "02"], ["Añasco", "Dürrn"], ["income"])
    assert_allclose(scene.raster_means, expected.raster_means, atol=1e-6)


def test_a_file_with_several_layers_needs_a_choice(tmp_path):
    frame, path = boxes((0, 0, 1, 1), (1, 1, 2, 2)), tmp_path / "places.gpkg"
    frame.set_geometry(frame.centroid).to_file(path, layer="towns")
    frame.to_file(path, layer="tracts")
    assert len(read_polygons(path)) == 2
    frame.head(1).to_file(path, layer="counties")
    with pytest.raises(ValueError, match=r"2 layers of polygons; choose with layer among .*'counties'"):
        read_polygons(path)
    assert len(read_polygons(path, layer="counties")) == 1


def test_unusable_polygons_are_refused_by_name(tmp_path, monkeypatch):
    frame = boxes((0, 0, 1, 1), (1, 1, 2, 2))
    for name in ("broken.gpkg", "broken.zip", "broken.parquet"):
        (tmp_path / name).write_text("<html>Not found</html>")
        with pytest.raises(ValueError, match=f"{name} cannot be read as polygons"):
            read_polygons(tmp_path / name)
    frame.drop(columns="geometry").to_parquet(tmp_path / "table.parquet")
    for source, message in [
        (tmp_path / "absent.gpkg", "does not exist"),
        (tmp_path / "table.parquet", "table.parquet cannot be read as polygons"),
        (frame.drop(columns="geometry"), "no geometry"),
        (frame.set_geometry(frame.centroid), "No shape"),
        (frame.head(0), "No shape"),
        (frame.assign(id="a"), "Duplicate ids in the polygons: 'a'"),
        (frame.assign(id=["a", None]), "no id in 1 row"),
        (frame.rename(columns={"id": "GEOID"}), "no column 'id' in the polygons; its columns are 'GEOID'"),
    ]:
        with pytest.raises((ValueError, OSError), match=message):
            read_polygons(source, "id")
    frame.to_file(tmp_path / "many.gpkg")
    monkeypatch.setattr(polygons, "MAX_POLYGONS", 1)
    monkeypatch.delattr("pyogrio.read_dataframe")  # the refusal comes before the reading
    with pytest.raises(ValueError, match="the limit is 1;"):
        read_polygons(tmp_path / "many.gpkg")


def write_geojson(path, ids, **last):
    features = [
        feature | {"id": id}
        for feature, id in zip(
            boxes((0, 0, 1, 1), (1, 1, 2, 2)).to_crs(4326)[["income", "geometry"]].iterfeatures(), ids, strict=True
        )
    ]
    features[-1] |= last
    lines = (
        map(json.dumps, features)
        if path.suffix == ".geojsonl"
        else [json.dumps({"type": "FeatureCollection", "features": features})]
    )
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize("ids", [[114, 107], ["b", "a"]])
@pytest.mark.parametrize("name", ["a.geojson", "a.geojsonl"])
def test_a_features_own_id_is_an_id(tmp_path, name, ids):
    assert read_polygons(write_geojson(tmp_path / name, ids), "id")["id"].tolist() == ids


def test_a_files_own_key_is_an_id(tmp_path):
    boxes((0, 0, 1, 1), (1, 1, 2, 2)).assign(zone=[107, 114]).to_file(tmp_path / "a.gpkg", FID="zone")
    assert read_polygons(tmp_path / "a.gpkg", "Zone")["Zone"].tolist() == [107, 114]


@pytest.mark.parametrize(
    "ids, last, message",
    [
        ([1, 2], {"type": "Feture"}, "Feature 2 of .* has the type 'Feture'"),
        ([1, 2], {"type": "feature"}, "has the type 'feature'"),
        ([1, 2], {"geometry": {"type": "Poligon", "coordinates": []}}, "a shape of type 'Poligon'"),
        ([7, 7], {}, "Duplicate ids"),
        ([7, None], {}, "no id in 1 row"),
    ],
)
@pytest.mark.filterwarnings("ignore:Several features with id", "ignore:Unsupported geometry type")
def test_no_geojson_feature_is_lost_or_given_a_made_up_id(tmp_path, ids, last, message):
    with pytest.raises(ValueError, match=message):
        read_polygons(write_geojson(tmp_path / "a.geojson", ids, **last), "id")


@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_shapefiles_text_is_right_or_asked_about(tmp_path, is_zipped):
    def towns(saved_as, has_cpg, encoding=None):
        boxes((0, 0, 1, 1)).assign(id=["Łódź"]).to_file(path := tmp_path / "a.shp", encoding=saved_as)
        if not has_cpg:
            path.with_suffix(".cpg").unlink()
        if is_zipped:
            with zipfile.ZipFile(path := tmp_path / "towns.zip", "w") as archive:
                for part in tmp_path.glob("a.*"):
                    archive.write(part, f"folder/{part.name}")
        return read_polygons(path, "id", encoding=encoding)["id"].item()

    assert towns("utf-8", False) == towns("cp1250", False, "cp1250") == towns("cp1250", True, "utf-8") == "Łódź"
    with pytest.raises(ValueError, match=r"is not utf-8.*name its encoding"):
        towns("cp1250", False)
