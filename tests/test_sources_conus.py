"""The `data` commands from end to end, against stand-ins on this machine."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sources_stand_ins import (
    LAKE,
    impatient,
    pixel_lonlat,
    serve,
    true_vectors,
    write_alphaearth,
    write_census,
    write_cvi,
)

from geovista.cli import main
from geovista.data.rasters.reading import read_raster
from geovista.sources.conus import assemble_conus
from geovista.sources.cvi import read_roles


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    "The three sources on one server, with a function that assembles them."
    folder = tmp_path_factory.mktemp("world")
    tiles, tracts = write_alphaearth(folder), write_census(folder)
    cvi = write_cvi(folder, tracts["old_id"])
    with serve(folder) as server:
        roots = dict.fromkeys(["alphaearth_root", "cvi_root", "census_root"], server.url)

        def assemble(out, cache=folder / "cache", **options):
            return assemble_conus(out, downloader=impatient(cache), **roots | options)

        yield SimpleNamespace(server=server, folder=folder, tiles=tiles, tracts=tracts, cvi=cvi, assemble=assemble)


@pytest.fixture(scope="module")
def conus(world):
    "Everything, fetched on a bad day."
    for name in (
        "aef_index.parquet",
        "CVI_data_current.csv",
        "tiger/GENZ2018/shp/cb_2018_39_tract_500k.zip",
        world.tiles[2],
    ):
        world.server.faults[name] = [503, None, "cut", "cut"] if name in world.tiles else [503, "cut"]
    scene = world.assemble(world.folder / "conus")
    assert not any(world.server.faults.values())
    return scene


def assert_is_the_true_field(raster):
    lon, lat = pixel_lonlat(raster.crs, raster.transform, raster.pixels.shape[:2])
    vectors, from_lake = raster.values(), np.hypot(lon - LAKE[0], lat - LAKE[1])
    is_land = (abs(lon + 84) < 0.65) & (abs(lat - 41.12) < 0.22) & (from_lake > LAKE[2] + 0.015)
    assert raster.is_unit_vector and raster.pixel_km == 0.64 and is_land.sum() > 10_000
    assert np.isnan(vectors[from_lake < LAKE[2] - 0.015]).all()
    np.testing.assert_allclose(np.linalg.norm(vectors[is_land], axis=1), 1, atol=1e-3)
    cosine = (vectors * true_vectors(lon, lat)).sum(-1)[is_land]  # half a pixel out of place would give 0.997
    assert cosine.min() > 0.997 and cosine.mean() > 0.9995


def test_the_zones_join_without_a_seam(conus):
    assert_is_the_true_field(conus.raster)


def test_the_table_is_the_139_inputs_of_every_tract(world, conus):
    assert conus.ids.tolist() == sorted(world.tracts["GEOID"])
    assert conus.columns == [name for name in world.cvi if name.startswith(("Care", "Measure"))]
    assert len(conus.columns) == 139
    old_ids = world.tracts.set_index("GEOID")["old_id"][conus.ids]
    np.testing.assert_allclose(conus.table, world.cvi.loc[old_ids, conus.columns], rtol=1e-6)
    assert conus.names[conus.rows_of(["46102940500"])] == "Tract 9405, County 12, SD"
    assert any("39013990000" in note for note in conus.notes)  # the water tract has no outline


def test_outcomes_and_population_lie_beside_the_scene(world, conus):
    outcomes = pd.read_parquet(world.folder / "conus/cvi_outcomes.parquet").set_index("GEOID")
    assert list(outcomes) == [name for name in world.cvi if "llness" in name] and outcomes.shape[1] == 44
    assert set(outcomes.index) == {*conus.ids, "39013990000"}
    np.testing.assert_array_equal(outcomes.loc["46102940800"], world.cvi.loc["46113940800", outcomes.columns])
    people = pd.read_parquet(world.folder / "conus/population.parquet").set_index("GEOID")["population"]
    assert people.to_dict() == world.tracts.set_index("GEOID")["people"].to_dict()


def test_the_recipe_of_the_course_runs_from_downloads_to_scores(world, conus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counties = sorted({tract[:5] for tract in conus.ids})
    rates = ["Suppressed", *np.random.default_rng(0).uniform(600, 900, len(counties) - 1).round(1)]
    rows = [f'\t"{code.replace("46102", "46113")}"\t99\t{rate}\n' for code, rate in zip(counties, rates, strict=True)]
    (tmp_path / "all.txt").write_text('"Notes"\t"County Code"\tDeaths\tAge Adjusted Rate\n' + "".join(rows) + '"---"\n')
    host = f"--cache {world.folder / 'cache'} --alphaearth-root {world.server.url}"
    for command in [
        f"data conus --year 2018 {host} --cvi-root {world.server.url} --census-root {world.server.url}",
        f"data alphaearth --years 2018 --polygons conus/counties.parquet --out tiles {host}",
        "pretrain --preset tiny --steps 2 --raster tiles/2018/16N --validate tiles/2018/17N --out vit",
        "fit --scene conus/scene --preset tiny --steps 2 --vit vit --out run",
        "probe run --outcomes all.txt --weights population --lookup conus/population.parquet --out scores.csv",
    ]:
        assert main(command.split()) == 0, command
    assert_is_the_true_field(read_raster("tiles/2018"))
    scores = pd.read_csv("scores.csv").query("outcome == 'all'")
    assert set(scores["n"]) == {len(counties) - 1} and {"GeoViSTA", "concat"} < set(scores["method"])


def test_a_box_takes_whole_counties_and_only_the_files_that_they_need(world, tmp_path):
    world.server.log.clear()
    scene = world.assemble(tmp_path / "out", tmp_path / "cache", box=[-84.59, 40.96, -84.58, 40.97])
    assert scene.ids.tolist() == [f"09001000{n}00" for n in (1, 2, 3, 4)]
    asked = {name for name, _ in world.server.log}
    assert [name for name in asked if "_tract_" in name] == ["tiger/GENZ2018/shp/cb_2018_09_tract_500k.zip"]
    assert world.tiles[0] in asked and world.tiles[3] not in asked


def test_a_second_run_needs_no_server_and_asks_before_it_overwrites(world, conus, tmp_path):
    world.server.log.clear()
    assert set(world.assemble(tmp_path / "out", states=["WA"]).index.str[:2]) == {"53"}
    with pytest.raises(FileExistsError):
        world.assemble(tmp_path / "out", states=["CT"])
    assert set(world.assemble(tmp_path / "out", states=["CT"], overwrite=True).index.str[:2]) == {"09"}
    assert not world.server.log


def test_a_missing_tile_leaves_no_folder_or_is_recorded(world, tmp_path, monkeypatch):
    monkeypatch.setitem(world.server.faults, world.tiles[3], [404] * 99)
    with pytest.raises(FileNotFoundError, match="lacks 1 of"):
        world.assemble(tmp_path / "out", tmp_path / "cache", states=["WA"])
    assert not (tmp_path / "out").exists()
    world.assemble(tmp_path / "out", tmp_path / "cache", states=["WA"], skip_missing=True)
    assert json.loads((tmp_path / "out/conus.json").read_text())["missing_tiles"] == [world.tiles[3]]


@pytest.mark.parametrize(
    "name",
    [
        "CVI_data_current.csv",
        "CVI_indicators_current.csv",
        "tiger/GENZ2018/shp/cb_2018_53_tract_500k.zip",
        "docs/reference/cenpop2010/tract/CenPop2010_Mean_TR.txt",
    ],
)
def test_a_web_page_passes_for_no_file(world, tmp_path, name):
    world.server.faults[name] = ["web page"]
    with pytest.raises(OSError, match=f"{name} is not the file expected"):
        world.assemble(tmp_path / "out", tmp_path / "cache", states=["WA"])
    assert not list((tmp_path / "cache").rglob("*" + name.split("/")[-1]))


def test_a_table_that_ends_early_is_refused(world, tmp_path):
    shutil.copy(world.folder / "CVI_indicators_current.csv", tmp_path)
    lines = (world.folder / "CVI_data_current.csv").read_text().splitlines()
    (tmp_path / "CVI_data_current.csv").write_text("\n".join(lines[:-10]))
    with pytest.raises(ValueError, match="cvi_inputs has no row for 10 of 119 tracts"):
        world.assemble(tmp_path / "out", cvi_root=tmp_path)


def test_an_edition_that_sorts_health_differently_is_refused(world, tmp_path):
    listing = (world.folder / "CVI_indicators_current.csv").read_text().replace("CC: Health", "Climate and health")
    (tmp_path / "listing.csv").write_text(listing)
    with pytest.raises(ValueError, match=r"'input': 147.*not the paper's"):
        read_roles(tmp_path / "listing.csv")
