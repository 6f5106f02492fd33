"""Measure regions, explanations and change on real data, beside simple baselines and the untrained model.

python benchmarks/answers.py regions --scene FOLDER --run FOLDER --outcomes FILE --name NAME
python benchmarks/answers.py explain --scene FOLDER --run FOLDER --name NAME
python benchmarks/answers.py change --data FOLDER   # it holds two-dates/ and conus/

Each replaces its own rows in benchmarks/results/answers_TASK.csv.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import geovista
from geovista import GeoViSTA, Scene
from geovista.evaluation.baselines import neighbour_means, scaled_inputs

RESULTS = Path(__file__).parent / "results"


def inputs_of(scene):
    return pd.concat(scaled_inputs(scene), axis=1).set_axis(range(len(scene.columns + scene.raster.bands)), axis=1)


def measure_regions(args):
    "The share of the variance of outcomes, which no method saw, that lies between the groups."
    scene, model = Scene.load(args.scene), GeoViSTA.load(args.run)
    outcomes = geovista.join_outcomes(scene.index, args.outcomes, [])[1].select_dtypes("number").reindex(scene.index)
    inputs = inputs_of(scene)
    methods = {
        "GeoViSTA": model.transform(scene),
        "untrained": model.untrained(scene).transform(scene),
        "inputs": inputs,
        "inputs and neighbours": pd.concat([inputs, neighbour_means(scene, inputs)], axis=1, ignore_index=True),
        "position": scene.frame(scene.position, ["x", "y"]),
    }
    for method, vectors in methods.items():
        for k, contiguous in (8, False), (20, True):
            labels = geovista.regions(vectors, scene, k, contiguous).labels
            between = 1 - (outcomes - outcomes.groupby(labels).transform("mean")).var() / outcomes.var()
            yield {"method": method, "k": k, "contiguous": contiguous, "between": between.mean()}


def measure_explain(args):
    "Plant outcomes on two columns and a band, or on the neighbours' mean of a column, and look for them."
    scene, model, rng = Scene.load(args.scene), GeoViSTA.load(args.run), np.random.default_rng(0)
    (table, raster), vectors = scaled_inputs(scene), model.transform(scene)
    for trial in range(3):
        first, second, third = rng.choice(scene.columns, 3, replace=False)
        band = rng.choice(scene.raster.bands)
        plants = {
            "own": (table[first] - table[second].abs() + raster[band], [first, second, band]),
            "neighbours": (neighbour_means(scene, table[[third]], 8)[third], [third]),
        }
        for plant, (signal, planted) in plants.items():
            outcome = (signal + rng.normal(0, 0.3 * signal.std(), len(scene))).rename("y").sample(1000, random_state=0)
            found = geovista.explain(model, scene, geovista.Predictor().fit(vectors, outcome, scene), n_polygons=24)
            inputs = pd.concat([table, raster], axis=1).loc[outcome.index]
            sizes = {
                "explain": found.drop("place", level="kind").droplevel("kind")["effect"],
                "correlation": inputs.corrwith(outcome).abs(),
                "ridge": pd.Series(abs(RidgeCV(np.logspace(-1, 4)).fit(inputs, outcome).coef_), inputs.columns),
            }
            by_place = found.loc["place", "effect"]
            for method, size in sizes.items():
                n_found = int(size.nlargest(len(planted)).index.isin(planted).sum())
                row = {"trial": trial, "plant": plant, "method": method, "planted": len(planted), "found": n_found}
                yield row | {"others_share": by_place["all others"] / by_place.sum() if method == "explain" else None}


def two_dates(data):
    tables = [pd.read_parquet(data / f"two-dates/table_{year}.parquet") for year in (2000, 2018)]
    tracts = gpd.read_parquet(data / "conus/tracts.parquet")
    tracts = tracts.loc[tracts["GEOID"].isin(tables[0]["GEOID"]), ["GEOID", "geometry"]]
    return [Scene.read(None, tracts, table, id="GEOID") for table in tables]


def planted_changes(model, earlier, later):
    "Give 1% of the tracts another tract's later row, and see how well each measure ranks them among real changes."
    chosen, donors = np.random.default_rng(0).permutation(len(later))[: 2 * (len(later) // 100)].reshape(2, -1)
    table = later.table.copy()
    table[chosen] = table[donors]
    planted = replace(later, table=table)
    spread = np.nanstd(earlier.table, 0)
    measures = {
        "GeoViSTA": geovista.change(model, earlier, planted).movement,
        "untrained": geovista.change(model.untrained(earlier), earlier, planted).movement,
        "standardised differences": np.nanmean(((planted.table - earlier.table) / spread) ** 2, 1),
        "differences in rank": np.square(scaled_inputs(planted)[0] - scaled_inputs(earlier)[0]).mean(axis=1),
    }
    for method, measure in measures.items():
        auc = roc_auc_score(np.isin(range(len(later)), chosen), measure)
        yield {"test": "planted", "method": method, "score": auc}


def measure_change(args):
    "Predict each column's change in normal score from the earlier date alone. The model never sees the later one."
    earlier, later = two_dates(args.data)
    model = GeoViSTA().fit(earlier, steps=args.steps)
    yield from planted_changes(model, earlier, later)
    table = scaled_inputs(earlier)[0]
    is_known = np.isfinite(earlier.table + later.table).all(1)
    moved = (scaled_inputs(later)[0] - table).to_numpy()[is_known]
    around = [neighbour_means(earlier, table, k) for k in (8, 32)]
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-1, 5, 13), alpha_per_target=True))
    features = {
        "GeoViSTA": model.transform(earlier),
        "untrained": model.untrained(earlier).transform(earlier),
        "table": table,
        "table and neighbours": pd.concat([table, *around], axis=1),
    }
    counties = earlier.index.str[:5][is_known]
    splits = {"random": KFold(5, shuffle=True, random_state=0), "counties": GroupKFold(5)}
    for split, folds in {name: list(kind.split(moved, groups=counties)) for name, kind in splits.items()}.items():
        arrays = {method: x.to_numpy(float)[is_known] for method, x in features.items()}
        guesses = {method: cross_val_predict(ridge, x, moved, cv=folds) for method, x in arrays.items()}
        trees, x = HistGradientBoostingRegressor(max_iter=60, max_bins=63), arrays["table and neighbours"]
        guesses["table and neighbours, trees"] = np.transpose(
            [cross_val_predict(trees, x, y, cv=folds) for y in moved.T]
        )
        for method, guess in guesses.items():
            yield {"test": f"forecast, {split}", "method": method, "score": r2_score(moved, guess)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    tasks = {"regions": measure_regions, "explain": measure_explain, "change": measure_change}
    parser.add_argument("task", choices=tasks)
    for name in "--scene", "--run", "--outcomes", "--data":
        parser.add_argument(name, type=Path)
    parser.add_argument("--name", default="two-dates", help="of the scene, for the results")
    parser.add_argument("--steps", type=int, default=1000, help="of the model that `change` fits")
    args = parser.parse_args()
    rows = pd.DataFrame({"scene": args.name} | row for row in tasks[args.task](args))
    print(rows.round(3).to_string(), f"{time.process_time():.0f} CPU seconds", sep="\n")
    if (path := RESULTS / f"answers_{args.task}.csv").exists():
        rows = pd.concat([pd.read_csv(path).query("scene != @args.name"), rows])
    rows.round(4).to_csv(path, index=False)


if __name__ == "__main__":
    main()
