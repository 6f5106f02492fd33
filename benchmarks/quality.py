"""Train a recipe on the five scenes and score it, for nbs/results.ipynb.

    export GEOVISTA_BENCH_DATA=path/to/conus
    python benchmarks/quality.py default paper             # by the clock: run these on two idle cores
    python benchmarks/quality.py default --seed 1 --steps 7000 --small-steps 1600
    python benchmarks/quality.py knock-outs --steps 600 --small-steps 600   # the default without each addition
    python benchmarks/quality.py gp                        # geovista's Gaussian process on the counties' plain inputs

The clock gives the tracts 10 minutes and each other scene 2. `--steps` is for the tracts, and the other scenes then get
`--small-steps`. Washington is held out of the tracts. Scores come from suite.py and score.py, and replace their own
lines in results/quality.csv. results/baselines.csv holds what those two scripts print for their own baselines, and
results/headline.csv is the summary of both that the README shows.
"""

import argparse
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import score
import suite
import torch
from filelock import FileLock
from records import RESULTS
from sklearn.preprocessing import QuantileTransformer

from geovista import GeoViSTA, Scene
from geovista.evaluation.baselines import gp, scaled_inputs

SCENES = ["tracts", "calgary", "new-york", "london", "poland"]
RECIPES = {"default": {}, "paper": {"preset": "small"}}
KNOCK_OUTS = {
    "reference": {},
    "no outer rings": {"n_rings": 2},
    "no geographic bias": {"distance_bias": False},
    "no blind examples": {"blind_share": 0},
    "no hidden cells": {"cell_mask_ratio": 0},
    "no noise on the keys": {"key_noise": 0},
    "no own-row loss": {"own_row_weight": 0},
    "no footprint loss": {"footprint_weight": 0},
    "no place loss": {"place_weight": 0},
    "no stopping": {"stop_by_validation": False},
    "no pooled layer": {"pooled_neighbours": 0},
    "no blend": {"embedding_width": None},
}
HEADLINE = {
    "default": "GeoViSTA, the default",
    "untrained": "The default, untrained",
    "paper": "The paper's recipe, at the same budget",
    "gp": "Gaussian process on the inputs and position",
    "trees": "Boosted trees",
    "concat": "Table and raster means",
}
KEYS = ["group", "method", "seed", "scene", "fold_seed", "measure"]


@cache
def read_scene(name):
    raster, polygons, features, _, key = suite.files_of(name)
    return Scene.read(raster, polygons, features, id=key)


@cache
def positions(name):
    "As suite.py places and orders the polygons."
    _, polygons, _, _, key = suite.files_of(name)
    shapes = gpd.read_parquet(polygons).set_index(key).geometry
    lon, lat = shapes.to_crs(4326).total_bounds.reshape(2, 2).mean(0)
    return shapes.to_crs(f"+proj=laea +lon_0={lon} +lat_0={lat}").representative_point().get_coordinates()


def suite_scores(name, vectors, fold_seed):
    *_, outcomes, key = suite.files_of(name)
    xy = positions(name)
    y = pd.read_parquet(outcomes).set_index(key).reindex(xy.index).select_dtypes("number").dropna()
    x, xy = (frame.loc[y.index].to_numpy("float64") for frame in (vectors, xy))
    return suite.scores(x, y.to_numpy("float64"), xy, suite.ridge, fold_seed)


def county_scores(vectors, repeats, learner=score.ridge):
    counties, outcomes = score.to_counties(vectors), pd.read_parquet(score.DATA / "county_outcomes.parquet")
    found = [dict(score.scores(counties, y, learner, range(repeats))) for _, y in outcomes.set_index("FIPS").items()]
    return pd.DataFrame(found).mean().add_prefix("counties ").to_dict()


def blind_score(model, scene):
    "As blind.py measures it."
    guess = model.impute(replace(scene, table=scene.table * np.nan))
    truth, unseen = scene.frame().filter(regex="^acs_"), [*model.held_out_ids, *model.validation_ids]
    scaler = QuantileTransformer(output_distribution="normal", subsample=None).fit(truth)
    y, p = (scaler.transform(frame.loc[unseen, truth.columns]).clip(-3, 3) for frame in (truth, guess))
    return (1 - np.nanmean((p - y) ** 2, 0) / np.nanvar(y, 0)).mean()


@contextmanager
def imagery_blanked(model, scene):
    "Every polygon takes the same from the imagery: the mean of what 2,000 of them take."
    layer, found = model.run.network.table_from_image, []
    with layer.register_forward_hook(lambda _, __, output: found.append(output)), torch.no_grad():
        model.run.network.encode(model.batcher(scene).examples(np.arange(0, len(scene), len(scene) // 2000 + 1)))
    with layer.register_forward_hook(lambda _, __, output: found[0].mean(0).expand_as(output).clone()):
        yield


def summarise(folder):
    scores = pd.concat([pd.read_csv(folder / f"{name}.csv") for name in ("quality", "baselines")])
    scores = scores.query("group != 'knock-outs' and seed == 0 and fold_seed == 0")
    table = scores.pivot_table("r2", "method", ["measure", "scene"], dropna=False)
    columns = {
        "Random counties": table["counties random", "tracts"],
        "Whole states": table["counties states", "tracts"],
        "Five scenes": table["mean"].mean(axis=1, skipna=False),
    }
    headline = pd.DataFrame(columns).reindex(HEADLINE).rename(HEADLINE)
    headline.to_csv(folder / "headline.csv", index_label="Method", float_format="%.3f")


def write(out, key, values, **about):
    "Replace the lines of `key`, which is all of `KEYS` but the measure."
    frame = pd.DataFrame([(*key, *item) for item in values.items()], columns=[*KEYS, "r2"]).assign(**about)
    with FileLock(out.with_suffix(".lock")):
        frame = pd.concat([pd.read_csv(out), frame]) if out.exists() else frame
        frame.drop_duplicates(KEYS, keep="last").to_csv(out, index=False, float_format="%.4f")
    print(*key, about.get("steps", ""), {name: round(float(r2), 4) for name, r2 in values.items()}, flush=True)


def gp_on_counties(args):
    scene = read_scene("tracts")
    inputs = pd.concat(
        [*scaled_inputs(scene), scene.frame(np.c_[scene.shape[:, 0], scene.position], list("axy"))], axis=1
    )
    scores = county_scores(inputs, args.repeats or 3, lambda x, y, groups, test: gp(x, y[:, None], groups, test)[:, 0])
    write(args.out, ("baseline", "gp", 0, "tracts", 0), scores)


def measure(group, method, name, args):
    scene, is_tracts, is_main = read_scene(name), name == "tracts", group == "main"
    budget = {"minutes": 10 if is_tracts else 2}
    if args.steps:
        budget = {"steps": args.steps if is_tracts else args.small_steps}
    model = GeoViSTA(**(RECIPES | KNOCK_OUTS)[method])
    model.fit(scene, **budget, holdout="53" if is_tracts else None, seed=args.seed, progress=False)
    about = {"steps": sum(model.steps.values()), "device": model.run.recipe.device.type, "by_clock": not args.steps}

    def record(method, values, fold_seed=0):
        write(args.out, (group, method, args.seed, name, fold_seed), values, **about)

    def scored(method, vectors, fold_seeds=(0,)):
        for fold_seed in fold_seeds:
            record(method, suite_scores(name, vectors, fold_seed), fold_seed)
        if is_tracts:
            record(method, county_scores(vectors, args.repeats or (3 if is_main else 1)))

    vectors = model.transform(scene, progress=False)
    if args.keep and method == "default":
        model.save(args.keep / f"run-{name}", overwrite=True)
        vectors.to_parquet(args.keep / f"{name}.parquet")
    if is_tracts:
        record(method, {"blind": blind_score(model, scene)})
    scored(method, vectors, (0, 1) if method == "default" else (0,))
    if method == "default" and not args.alone:
        with imagery_blanked(model, scene):
            scored("imagery blanked", model.transform(scene, progress=False))
        scored("untrained", model.untrained(scene).transform(scene, progress=False))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("methods", nargs="+", choices=[*RECIPES, "gp", "knock-outs", *KNOCK_OUTS], metavar="METHOD")
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=SCENES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, help="for the tracts, in place of the clock")
    parser.add_argument("--small-steps", type=int, default=1200, help="for the other scenes, with --steps")
    parser.add_argument("--repeats", type=int, help="deals of the counties' folds (default: 3; for a knock-out, 1)")
    parser.add_argument("--alone", action="store_true", help="skip the default untrained, and with its imagery blanked")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="store the default's runs and vectors here")
    parser.add_argument("--out", type=Path, default=RESULTS / "quality.csv")
    args = parser.parse_args(arguments)
    for method in KNOCK_OUTS if args.methods == ["knock-outs"] else args.methods:
        if method == "gp":
            gp_on_counties(args)
            continue
        for name in args.scenes:
            measure("main" if method in RECIPES else "knock-outs", method, name, args)
    if args.out == RESULTS / "quality.csv":
        summarise(RESULTS)


if __name__ == "__main__":
    main()
