"""From files to embeddings through the command line, and what each common mistake is told."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from reading_files import boxes, noise, write_raster

from geovista import GeoViSTA, Scene
from geovista.cli import main
from geovista.training.runs import read_run

DATA = "--raster raster.tif --polygons tracts.gpkg --table table.csv --id code"
QUICK = "--preset tiny --steps 4"
CODES = [f"{state:02d}{number:03d}" for number in range(12) for state in (9, 1, 53)]  # not in order


@pytest.fixture(autouse=True)
def tracts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_raster(tmp_path / "raster.tif", noise(3, 24, 24))
    shapes = boxes(*[(x, y, x + 4, y + 4) for x in range(0, 24, 4) for y in range(0, 24, 4)]).geometry
    frame = gpd.GeoDataFrame({"code": CODES}, geometry=shapes.values)
    frame.to_file("tracts.gpkg")
    pd.DataFrame(noise(36, 3), pd.Index(CODES, name="code"), ["income", "age", "rent"]).to_csv("table.csv")
    return frame


def geovista(line):
    return main(line.split())


def test_fit_and_embed_give_what_python_gives():
    assert geovista(f"fit {DATA} {QUICK} --holdout 53 --out run") == 0
    scene = Scene.read("raster.tif", "tracts.gpkg", "table.csv", id="code")
    expected = GeoViSTA("tiny").fit(scene, steps=4, holdout="53").transform(scene)
    readers = {"parquet": pd.read_parquet, "csv": lambda p: pd.read_csv(p, dtype={"code": str}), "gpkg": gpd.read_file}
    for suffix, read in readers.items():
        assert geovista(f"embed run {DATA if suffix == 'csv' else ''} --out vectors.{suffix}") == 0
        written = read(f"vectors.{suffix}")
        assert written.code.tolist() == CODES
        np.testing.assert_allclose(written[expected.columns], expected, atol=1e-5)


def test_a_pretrained_vit_is_used_and_stays_frozen(tmp_path):
    write_raster(tmp_path / "later.tif", noise(3, 24, 24, seed=1))
    assert geovista(f"pretrain --raster raster.tif --validate later.tif {QUICK} --set window_px=16 --out vit") == 0
    for steps in 0, 4:
        assert geovista(f"fit {DATA} --preset tiny --steps {steps} --vit vit --out run{steps}") == 0
    before, after = (GeoViSTA.load(f"run{steps}").run.joint.state_dict() for steps in (0, 4))
    assert {name.split(".")[0] for name in before if not before[name].equal(after[name])} >= {"tabt", "cross"}
    assert all(before[name].equal(after[name]) for name in before if name.startswith("vit."))


@pytest.mark.parametrize(
    "change, said",
    [
        ("--raster lost.tif", "lost.tif"),
        ("--polygons lost.gpkg", "lost.gpkg"),
        ("--table lost.csv", "lost.csv"),
        ("--id fips", "'fips'"),
        ("--polygons twice.gpkg", "09000"),
        ("--polygons bare.parquet", "CRS"),
        ("--polygons far.gpkg", "overlap"),
        ("--holdout 77", "No id starts with '77'"),
        ("--set widht=3", "did you mean"),
        ("--set row_mask_ratio=2", "between 0 and 1"),
        ("--preset huge", "no preset 'huge'"),
        ("--vit nowhere", "not a geovista vit"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_run(tracts, tmp_path, capsys, change, said):
    pd.concat([tracts, tracts[:1]]).to_file("twice.gpkg")
    tracts.set_crs(None, allow_override=True).to_parquet("bare.parquet")
    tracts.set_geometry(tracts.translate(900_000, 0)).to_file("far.gpkg")
    data = DATA.removeprefix("--raster raster.tif") if "--raster" in change else DATA
    assert geovista(f"fit {data} {QUICK} --out run {change}") == 1
    (message,) = [line for line in capsys.readouterr().err.splitlines() if not line.startswith(("Scene(", "- "))]
    assert message.startswith("geovista: ") and said in message
    assert not (tmp_path / "run").exists()


def test_a_result_replaces_no_file_unasked(tmp_path):
    assert geovista(f"fit {DATA} {QUICK} --out run") == 0
    GeoViSTA.load("run").save("run", overwrite=True)  # this keeps the run's scene
    for command, source in ("impute", tmp_path / "table.csv"), ("embed", tmp_path / "tracts.gpkg"):
        before = source.read_bytes()
        assert geovista(f"{command} run --out {source.name}") == 1 and source.read_bytes() == before
        assert geovista(f"{command} run --out {source.name} --overwrite") == 0 and source.read_bytes() != before


def test_a_run_is_never_overwritten_unasked(tmp_path, capsys):
    fit, weights = f"fit {DATA} {QUICK} --out run", tmp_path / "run/weights.safetensors"
    assert geovista(fit) == 0
    first = weights.read_bytes()
    assert geovista(f"{fit} --seed 1") == geovista(f"{fit} --seed 1 --resume") == 1
    assert geovista(f"{fit} --overwrite --holdout 77") == 1
    assert weights.read_bytes() == first
    assert geovista(f"{fit} --seed 1 --overwrite") == 0
    assert weights.read_bytes() != first
    assert geovista(f"fit {DATA} {QUICK} --out . --overwrite") == 1
    assert "is not a geovista run" in capsys.readouterr().err


def test_an_input_and_a_layer_of_the_users_outlast_overwrite(tracts, tmp_path, capsys):
    assert geovista(f"fit {DATA} {QUICK} --out run") == 0
    assert "run holds a copy of your table" in capsys.readouterr().out
    before = (tmp_path / "table.csv").read_bytes()
    assert geovista(f"impute run {DATA} --out ./table.csv --overwrite") == 1
    assert "is an input" in capsys.readouterr().err and (tmp_path / "table.csv").read_bytes() == before
    assert geovista("embed run --out tracts.gpkg --overwrite") == 0
    assert gpd.read_file("tracts.gpkg", layer="tracts").equals(tracts)


def test_values_in_another_unit_are_refused_unless_the_user_insists(capsys):
    assert geovista(f"fit {DATA} {QUICK} --out run") == 0
    table = pd.read_csv("table.csv", dtype={"code": str})
    table.assign(rent=100 * table.rent).to_csv("table.csv", index=False)
    assert geovista(f"embed run {DATA} --out vectors.csv") == 1
    assert "trained on: 'rent' is" in capsys.readouterr().err
    assert geovista(f"embed run {DATA} --out vectors.csv --no-check-units") == 0


def test_a_new_table_alone_is_embedded_over_the_runs_raster_and_polygons(capsys):
    assert geovista(f"fit {DATA} {QUICK} --out run") == 0
    later = pd.DataFrame(noise(36, 3, seed=5), pd.Index(CODES, name="tract"), ["rent", "income", "age"])
    later[:0:-1].to_csv("later.csv")  # backwards, and without the first polygon
    assert geovista("embed run --table later.csv --table-id tract --out later.parquet") == 0
    assert "1 polygon with no row" in capsys.readouterr().err
    scene = Scene.read("raster.tif", "tracts.gpkg", "later.csv", id="code", table_id="tract")
    pd.testing.assert_frame_equal(
        pd.read_parquet("later.parquet").set_index("code"), GeoViSTA.load("run").transform(scene)
    )


def test_a_geopackage_comes_out_in_the_polygons_own_crs(tracts):
    tracts.to_crs(4269).to_file("tracts.gpkg")
    assert geovista(f"fit {DATA} {QUICK} --out run") == geovista("embed run --out vectors.gpkg") == 0
    written = gpd.read_file("vectors.gpkg")
    assert written.crs.to_epsg() == 4269
    np.testing.assert_allclose(written.bounds, tracts.to_crs(4269).bounds, rtol=0, atol=1e-6)


def test_preparing_again_keeps_the_users_files(tmp_path):
    assert geovista(f"prepare {DATA} --out scene") == 0
    (tmp_path / "table.csv").rename("scene/table.csv")
    assert geovista(f"prepare {DATA} --table scene/table.csv --exclude rent --out scene --overwrite") == 0
    assert Scene.load("scene").columns == ["income", "age"] and (tmp_path / "scene/table.csv").exists()


@pytest.mark.parametrize(("option", "n_bands"), [("--classes", 3), ("--amounts", 1)])
def test_pretrain_is_told_what_whole_numbers_mean(tmp_path, option, n_bands):
    write_raster(tmp_path / "codes.tif", np.random.default_rng(0).integers(1, 4, (1, 24, 24), np.uint8))
    assert geovista(f"pretrain --raster codes.tif {option} * {QUICK} --set window_px=16 --out vit") == 0
    assert len(read_run(tmp_path / "vit", "vit").about.bands) == n_bands
