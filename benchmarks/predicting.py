"""Measure `predict` and `downscale` on one scene, for nbs/results.ipynb.

    export GEOVISTA_BENCH_DATA=path/to/conus
    python benchmarks/predicting.py SCENE VECTORS.parquet [--parts suite intervals ...] [--prepared FOLDER]

The parts, of which a scene gets those that suit it:
  suite        mean R2 on suite.py's folds, of the Predictor's learner and of the same without the vectors
  intervals    the share of unseen values in the 90% intervals, from 1,000 labels: on a random fifth of the polygons,
               and on each fifth of suite.py's 25 regions
  counties     tracts: mean R2 on the county outcomes in one deal of five folds, of counties and of whole states;
               and the share that the intervals hold on those states, when set by the errors on random counties
  classes      poland: the accuracy and the R2 of the probabilities for `type`, beside the probe and its baselines
  downscaling  R2 within the units: counties for the tracts, and elsewhere squares an eighth of the scene wide
  size         tracts: processor seconds and peak memory for 60,000 labels; run it alone for a true peak
The figures replace their own lines in results/predicting.csv.
"""

import argparse
import resource
import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import suite
from filelock import FileLock
from quality import positions, read_scene
from records import RESULTS
from sklearn.metrics import r2_score

from geovista import MEAN, Predictor, Scene, compare, predict
from geovista.answers.downscaling import score_downscaling
from geovista.answers.intervals import possible_ranges
from geovista.answers.predicting import predict_units
from geovista.answers.predictor import Description
from geovista.evaluation.baselines import scaled_inputs
from geovista.evaluation.folds import block_groups
from geovista.evaluation.gaussian_process import fit_process
from geovista.evaluation.ridge import fit_ridge
from geovista.evaluation.units import make_units, read_vectors

KEYS = ["scene", "part", "method", "split", "measure"]
MIN_SHARE_WITHIN = 0.2  # of a tract outcome's variance; the others are mostly county or state values, copied to tracts


class Bench:
    def __init__(self, name, vectors, prepared):
        self.name, self.scene = name, Scene.load(prepared) if prepared else read_scene(name)
        self.vectors = read_vectors(vectors, self.scene)
        *_, outcomes, key = suite.files_of(name)
        self.outcomes = pd.read_parquet(outcomes).set_index(key)

    @cached_property
    def complete(self):
        "The outcomes and positions of the polygons that suite.py scores, in its order."
        xy = positions(self.name)
        y = self.outcomes.reindex(xy.index).select_dtypes("number").dropna().astype("float64")
        return y, xy.loc[y.index].to_numpy()

    @cached_property
    def tract_outcomes(self):
        return pd.read_parquet(suite.CONUS / "tract_outcomes.parquet").set_index("GEOID")

    @property
    def population(self):
        return self.tract_outcomes.population_acs_2018.clip(lower=1)


def on_suite(bench):
    y, xy = bench.complete
    description, units = Description.fit(bench.vectors, bench.scene), make_units(y.index)
    x, kernels = description.rows(bench.vectors, bench.scene, units)[units.of_polygon], description.kernels
    without = x[:, kernels.widths[0] :], replace(kernels, widths=kernels.widths[1:])
    for method, (rows, chosen) in {"predict": (x, kernels), "without the vectors": without}.items():

        def learner(known, labels, groups, tested, chosen=chosen):
            ranges = possible_ranges(pd.DataFrame(labels), None, [])
            return fit_process(known, labels, chosen).predict(tested)[0].clip(*np.transpose([*ranges.values()]))

        for split, r2 in suite.scores(rows, y.to_numpy(), xy, learner, 0).items():
            yield method, split, "r2", r2


def held(truth, result):
    "Whether each interval holds its true value; NaN where that is unknown."
    return ((result["low"] <= truth) & (truth <= result["high"])).astype(float).where(truth.notna())


def intervals(bench):
    (y, xy), found = bench.complete, {}
    for split, labelled, _, tested in suite.folds(xy, 0):
        if split == "blocks" or (split == "random" and split not in found):
            known, truth = y.iloc[labelled[:1000]], y.iloc[tested[:2000]]
            predictor = Predictor().fit(bench.vectors.loc[known.index], known, bench.scene, classes=[])
            result = predictor.predict(bench.vectors.loc[truth.index], bench.scene)
            width = (result["high"] - result["low"]) / y.std()
            parts = {"held": held(truth, result), "width in deviations": width, "unfamiliar": result["unfamiliar"]}
            found.setdefault(split, []).append(pd.concat(parts, axis=1))
    for split, frames in found.items():
        means = pd.concat(frames).astype(float).mean()
        for measure, mean in means.groupby(level=0).mean().items():
            yield "predict", split, measure, mean
        yield "predict", split, "held, worst outcome", means["held"].min()


def counties(bench):
    outcomes, predictor = pd.read_parquet(suite.CONUS / "county_outcomes.parquet"), Predictor()
    options = {"weights": bench.population, "regions": 2, "predictor": predictor}
    _, result = predict_units(bench.vectors, outcomes, bench.scene, **options)
    for row in predictor.scores[predictor.scores.outcome == MEAN].itertuples():
        yield "predict", row.split, "r2", row.r2
    yield "predict", "regions", "held", held(result["observed"], result).mean().mean()


def classes(bench):
    kind = bench.outcomes["type"]
    probes = compare(None, bench.scene, kind, bench.vectors, ["concat", "position", "gp"])
    predict_units(bench.vectors, kind, bench.scene, "blocks", predictor=(predictor := Predictor()))
    for row in pd.concat([predictor.scores, probes]).query("outcome == 'type'").itertuples():
        yield row.method, row.split, "r2", row.r2
        yield row.method, row.split, "accuracy", row.accuracy
    yield "always the commonest", "random", "accuracy", probes.commonest.max()


def downscaling(bench):
    scene, truth = bench.scene, bench.outcomes.select_dtypes("number")
    if bench.name == "tracts":
        units, truth = make_units(scene.index, 5, bench.population), bench.tract_outcomes.filter(like="cvi_")
        within = truth - truth.groupby(truth.index.str[:5]).transform("mean")
        truth = truth.loc[:, within.var() / truth.var() > MIN_SHARE_WITHIN]
    else:
        squares = block_groups(scene.position, np.ptp(scene.position, axis=0).max() / 8)
        units = make_units(scene.index, pd.Series(squares, scene.index))
    features = {"GeoViSTA": bench.vectors, "concat": pd.concat(scaled_inputs(scene), axis=1)}
    scores = score_downscaling(features, truth, scene, units, classes=[])
    for row in scores[scores.outcome == MEAN].itertuples():
        yield row.method, row.split, "r2", row.r2


def size(bench):
    known, hidden = np.split(bench.outcomes.mobility_income.dropna().sample(frac=1, random_state=0).index, [60_000])
    outcome, start = bench.outcomes[["mobility_income"]], time.process_time()
    result = predict(bench.vectors, outcome.loc[known], bench.scene).loc[hidden]
    yield "predict", "random", "processor seconds", time.process_time() - start
    yield "predict", "random", "peak GB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    yield "predict", "random", "held", held(outcome.loc[hidden], result).mean().item()
    ridge = fit_ridge(bench.vectors.loc[known].to_numpy(), outcome.loc[known].to_numpy("float64"))
    guesses = {"predict": result["predicted"], "vectors": ridge.predict(bench.vectors.loc[hidden].to_numpy())}
    for method, guess in guesses.items():
        yield method, "random", "r2", r2_score(outcome.loc[hidden], guess)


PARTS = {
    "size": size,
    "suite": on_suite,
    "intervals": intervals,
    "counties": counties,
    "classes": classes,
    "downscaling": downscaling,
}
ONLY_FOR = {"size": "tracts", "counties": "tracts", "classes": "poland"}


def record(rows):
    path = RESULTS / "predicting.csv"
    with FileLock(path.with_suffix(".lock")):
        kept = pd.concat([pd.read_csv(path), rows]) if path.exists() else rows
        kept.drop_duplicates(KEYS, keep="last").sort_values(KEYS).to_csv(path, index=False, float_format="%.4f")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scene", help="tracts, calgary, new-york, london or poland")
    parser.add_argument("vectors", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--prepared", type=Path, help="the scene as `geovista prepare` stored it, to save reading it")
    args = parser.parse_args()
    bench = Bench(args.scene, args.vectors, args.prepared)
    for part in args.parts:
        if ONLY_FOR.get(part, args.scene) == args.scene:
            rows = pd.DataFrame([(args.scene, part, *row) for row in PARTS[part](bench)], columns=[*KEYS, "value"])
            print(rows.round(3).to_string(index=False, header=False), flush=True)
            record(rows)


if __name__ == "__main__":
    main()
