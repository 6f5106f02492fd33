"""`probe`, `predict`, `ablate` and `uses`, from files to files, on a toy scene whose polygons lie in 20 counties."""

import os
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import scale

from geovista import GeoViSTA, Scene, predict, probe
from geovista.cli import main
from geovista.data.toy import toy_scene

COUNTIES = "--outcomes rates.csv --lookup people.csv --weights people"
EMBEDDED = "run --embeddings vectors.parquet"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, scene = tmp_path_factory.mktemp("evaluation"), toy_scene(120, size_px=32)
    west_to_east = scene.position[:, 0].argsort().argsort()
    scene = replace(scene, ids=np.array([f"0{rank // 24}{rank // 6 % 4}{rank % 6}" for rank in west_to_east]))
    model = GeoViSTA("tiny").fit(scene, steps=4, holdout="04", out=folder / "run", keep_scene=True, progress=False)
    model.transform(scene).sample(frac=1, random_state=0).reset_index().to_parquet(folder / "vectors.parquet")
    rng = np.random.default_rng(0)
    tracts = scene.frame(np.c_[scene.table[:, 0] + rng.normal(size=120), rng.integers(1, 99, 120)], ["rate", "people"])
    tracts.to_csv(folder / "people.csv")
    rates = county_means(tracts.rate, tracts.people).rename("rate")
    rates.set_axis(rates.index.astype(int)).rename_axis("county").to_csv(folder / "rates.csv")  # zeros lost
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def county_means(values, weights):
    county = values.index.str[:3]
    return (
        values.mul(weights.loc[values.index], axis=0)
        .groupby(county)
        .sum()
        .div(weights.groupby(weights.index.str[:3]).sum(), axis=0)
    )


def read(name):
    id_name = Scene.load("run/scene").id_name
    frame = pd.read_csv(name, dtype={id_name: str}) if name.endswith(".csv") else pd.read_parquet(name)
    return frame.set_index(id_name) if id_name in frame else frame


def run(command):
    assert main(command.split()) == 0


def test_probe_scores_every_method_in_every_split(capsys):
    run(f"probe run {COUNTIES} --baselines all --regions 2 --block-km 8 --out scores.csv --plot scores.png")
    scores = read("scores.csv").query("outcome == 'rate'").set_index(["split", "method"])
    assert scores.n.groupby("split").agg(set).to_dict() == {
        "random": {20},
        "blocks": {20},
        "regions": {20},
        "holdout": {4},
    }
    assert len(scores) == 4 * 11 and scores.r2.notna().all()
    tracts = read("people.csv")
    by_hand = probe(county_means(read("vectors.parquet"), tracts.people), county_means(tracts.rate, tracts.people))
    assert scores.r2["random", "GeoViSTA"] == pytest.approx(by_hand.r2.item(), abs=1e-3)
    printed = capsys.readouterr().out
    assert printed.startswith("random: GeoViSTA") and "Averaged 120 polygons to 20 units" in printed
    assert "Scored 4 of 20 units, which group 120 polygons" in printed
    assert os.path.getsize("scores.png") > 10_000


@pytest.fixture
def survey():
    "An amount and a class, known for two polygons in three."
    tracts = read("people.csv")
    noisy = Scene.load("run/scene").frame().iloc[:, 1].rank() + np.random.default_rng(1).normal(0, 25, len(tracts))
    known = tracts[["rate"]].assign(kind=np.array(["farm", "town", "city"])[pd.qcut(noisy, 3, labels=False)])
    (known := known.drop(known.index[::3])).to_csv("survey.csv")
    return known


@pytest.mark.parametrize("name", ["map.gpkg", "map.csv", "map.parquet"])
def test_predict_writes_what_python_gives(name, survey, capsys):
    run(f"predict {EMBEDDED} --outcomes survey.csv --out {name} --split blocks")
    written = gpd.read_file(name).set_index(survey.index.name) if name.endswith("gpkg") else read(name)
    expected = predict("vectors.parquet", survey, Scene.load("run/scene"), "blocks").loc[written.index]
    assert len(written) == 120 and written["observed rate"].count() == 80
    for part in ("predicted", "rate"), ("low", "rate"), ("high", "rate"), ("probability", "kind=farm"):
        assert_allclose(written[" ".join(part)], expected[part], atol=1e-3)
    assert written["predicted kind"].tolist() == expected["predicted", "kind"].tolist()
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("R2, random", "R2, blocks", "Accuracy", "Filled in 40 units"))


def test_a_saved_predictor_fills_in_the_same_values():
    pd.read_csv("rates.csv").drop([3, 4]).to_csv("most.csv", index=False)
    weighted = f"predict {EMBEDDED} --lookup people.csv --weights people"
    run(f"{weighted} --outcomes most.csv --out first.parquet --save-predictor predictor")
    run(f"{weighted} --predictor predictor --out again.parquet")
    filled = read("first.parquet").query("`observed rate`.isna()")[["predicted rate", "low rate", "high rate"]]
    assert len(filled) == 12
    assert_allclose(read("again.parquet").loc[filled.index, filled.columns], filled, atol=1e-4)
    assert main(f"predict {EMBEDDED} --predictor predictor --out unweighted.csv".split()) == 1


def test_classes_are_scored_beside_baselines(survey, capsys):
    run(f"probe {EMBEDDED} --outcomes survey.csv --only kind --baselines table gp --split random --out kinds.csv")
    table = read("kinds.csv").query("outcome == 'kind' and method == 'table'").squeeze()
    assert table.commonest == pytest.approx(survey.kind.value_counts(normalize=True).max())
    assert table.accuracy > table.commonest and "always the commonest" in capsys.readouterr().out


def test_ablate_resumes_without_training_again():
    command = f"ablate --scene run/scene {COUNTIES} --preset tiny --steps 3 --seeds 2 --parts e --out sweep"
    run(command)
    table, weights = read("sweep/table.csv"), "sweep/no-row-attention-seed-0/weights.safetensors"
    written = os.stat(weights).st_mtime_ns
    assert table.variant.tolist() == ["reference", "no row attention"]
    run(f"{command} --plot sweep.svg")
    assert read("sweep/table.csv").equals(table) and os.stat(weights).st_mtime_ns == written


def test_a_sweep_writes_no_formula():
    pd.read_csv("rates.csv").rename(columns={"rate": "=1+1"}).to_csv("formula.csv", index=False)
    run("ablate --scene run/scene --outcomes formula.csv --preset tiny --steps 1 --seeds 2 --parts e --out formulas")
    cells = {cell for path in Path("formulas").rglob("*.csv") for cell in pd.read_csv(path).to_numpy().ravel()}
    assert "'=1+1" in cells and "=1+1" not in cells


@pytest.mark.parametrize("data", ["", "--scene run/scene"])
def test_reading_options_reach_the_outcomes_and_the_lookup(data):
    rates = pd.read_csv("rates.csv").rename(columns={"rate": "décès"})
    rates.drop(3).to_csv("clean.csv", index=False)
    rates.loc[3, "décès"] = -888
    rates.to_csv("saved.csv", index=False, encoding="cp1252")
    Path("lookup.csv").write_text(Path("people.csv").read_text() + "Source: Insée, 2020, état civil\n", "cp1252")
    probing = f"probe {EMBEDDED} {data} --baselines --weights people --overwrite"
    run(f"{probing} --outcomes clean.csv --lookup people.csv --out a.csv")
    run(f"{probing} --outcomes saved.csv --lookup lookup.csv --encoding cp1252 --missing -888 --out b.csv")
    pd.testing.assert_frame_equal(read("a.csv"), read("b.csv"))


def test_similar_lists_and_scores_peers():
    vectors = read("vectors.parquet")
    cosine = pd.DataFrame(cosine_similarity(scale(vectors.astype(float))), vectors.index, vectors.index)
    run(f"uses similar {EMBEDDED} --to 0213 -k 3 --out peers.csv")
    assert read("peers.csv").index.tolist() == cosine["0213"].nlargest(4).index[1:].tolist()
    run(f"uses similar {EMBEDDED} {COUNTIES} -k 3 --out likeness.csv")
    assert set(read("likeness.csv").method) == {"GeoViSTA", "table", "concat", "nearest on the map"}


def test_downscaled_estimates_average_back_to_the_counties():
    tracts = read("people.csv")
    run(f"uses downscale {EMBEDDED} {COUNTIES} --out estimates.parquet")
    estimates = read("estimates.parquet").rate
    assert_allclose(county_means(estimates, tracts.people), county_means(tracts.rate, tracts.people), atol=1e-4)
    own = "--outcomes people.csv --only rate --lookup people.csv --weights people --group 3"
    run(f"uses downscale {EMBEDDED} {own} --check --out check.csv")
    by_hand = 1 - np.square(estimates - tracts.rate).mean() / tracts.rate.var(ddof=0)
    assert read("check.csv").r2[0] == pytest.approx(by_hand, abs=1e-3)


def test_impute_locality_and_pca_write_their_numbers():
    run("uses impute run --out errors.csv")
    assert set(read("errors.csv").method) == {"GeoViSTA", "decoder alone", "regression", "neighbours", "median"}
    run("uses locality run --out curve.csv --plot curve.pdf")
    curve = read("curve.csv").query("direction == 'table_from_image' and part == 'used'")
    assert curve.weight.iloc[0] > 1 > curve.weight.iloc[-1]
    run(f"uses pca {EMBEDDED} --components 2 --out components.parquet --plot components.png")
    largest = np.linalg.svd(scale(read("vectors.parquet").astype(float)), compute_uv=False)[0]
    assert np.linalg.norm(read("components.parquet").embedding_PC1) == pytest.approx(largest, rel=1e-3)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("probe run --outcomes absent.csv", "absent.csv"),
        ("probe run --outcomes rates.csv --only deaths", "deaths"),
        ("probe run --outcomes rates.csv --weights people", "--lookup"),
        ("probe run --outcomes rates.csv --baselines forest", "no baseline 'forest'"),
        ("probe run --outcomes rates.csv --split regions", "needs regions"),
        ("probe run --outcomes rates.csv --out rates.csv", "is an input"),
        ("probe run --outcomes rates.csv --plot scores.docx", "ends in .png"),
        ("probe run --outcomes rates.csv --embeddings rates.csv", "rates.csv"),
        ("probe run --outcomes rates.csv --embeddings people.csv", "not the model's embeddings"),
        ("probe run --outcomes rates.csv --out people.csv", "--overwrite"),
        ("uses pca run --out people.csv", "--overwrite"),
        ("predict run --out map.csv", "either --outcomes"),
        ("predict run --outcomes rates.csv --out people.csv", "--overwrite"),
        ("predict run --predictor run --out new.csv", "not a geovista predictor"),
        ("predict run --outcomes rates.csv --out new.csv --level 90", "such as 0.9"),
        ("uses similar run", "either --to"),
        (f"uses similar {EMBEDDED} --to nowhere", "nowhere"),
        (f"uses downscale {EMBEDDED} --outcomes people.csv --only rate", "larger"),
        ("ablate --scene run/scene --outcomes rates.csv --preset tiny --steps 1 --out run", "run"),
    ],
)
def test_a_mistake_gets_one_line(command, cause, capsys):
    assert main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
