"""Run the paper's experiments on the benchmark, and write the files that nbs/results.ipynb shows.

    export GEOVISTA_BENCH_DATA=path/to/conus
    python benchmarks/experiments.py RUN [--scene SCENE] [--embeddings FILE] [--parts PART ...]
    python benchmarks/experiments.py --scene SCENE --parts ablation

RUN comes from `geovista fit --holdout 53` on the benchmark. By default every part that measures RUN is done.
`ablation` trains its own models, and goes on where it stopped. It and the baselines' predictions are kept in --cache;
delete that folder after changing their code.
"""

import argparse
import json
import os
import time
from functools import cached_property
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from geovista import GeoViSTA, Scene
from geovista.answers.pca import compare_components, plot_components
from geovista.answers.similar import score_similar
from geovista.cli.arguments import stored_scene
from geovista.evaluation.ablation import ablate, judge, run_folder
from geovista.evaluation.compare import BASELINES, baseline_features, model_task, predict_splits, score_predictions
from geovista.evaluation.imputing import imputation_table, score_imputation
from geovista.evaluation.locality import attention_locality
from geovista.evaluation.wording import format_scores

ROOT = Path(__file__).resolve().parents[1]
HOLDOUT = "53"  # Washington
SWEEP = {"preset": "small", "settings": {"batch_size": 16, "max_rows": 64, "embed_spread": 0.8}, "steps": 1500}


class Bench:
    "The data, the run and what the parts share, each made on first use."

    def __init__(self, args):
        self.args, data = args, Path(os.environ["GEOVISTA_BENCH_DATA"])
        self.scene = Scene.load(args.scene) if args.scene else stored_scene(args.run)
        self.county_outcomes = pd.read_parquet(data / "county_outcomes.parquet").set_index("FIPS")
        self.tract_outcomes = pd.read_parquet(data / "tract_outcomes.parquet").set_index("GEOID")
        self.weights = self.tract_outcomes.population_acs_2018.clip(lower=1)
        splits = ["random", "regions", "holdout"]
        self.task, self.is_held_out = model_task(
            None, self.scene, self.county_outcomes, splits, regions=2, holdout=HOLDOUT, weights=self.weights
        )

    @cached_property
    def model(self):
        model = GeoViSTA.load(self.args.run)
        if set(model.held_out_ids) != set(self.scene.ids[self.is_held_out]):
            raise SystemExit(f"{self.args.run} was not fitted with --holdout {HOLDOUT}")
        return model

    @cached_property
    def vectors(self):
        if self.args.embeddings:
            return pd.read_parquet(self.args.embeddings).set_index(self.scene.id_name)
        return self.model.transform(self.scene)

    def features(self, *names, model=None):
        return baseline_features(self.task, self.scene, names, model, self.is_held_out)

    def write(self, name, frame):
        frame.to_csv(self.args.out / f"{name}.csv", index=False, float_format="%.5g")

    def write_scores(self, name, scores):
        print(format_scores(scores))
        self.write(name, scores)


def baselines(bench):
    "By method, the predictions that no run changes. Each is computed once for a task."
    task, found = bench.task, {}
    folder = bench.args.cache / joblib.hash([task.outcomes.to_csv(), task.splits, bench.scene.columns])
    folder.mkdir(parents=True, exist_ok=True)
    for name in (name for name in BASELINES if name != "untrained"):
        if not (path := folder / f"{name}.joblib").exists():
            joblib.dump(predict_splits(task, name, bench.features(name)[name]), path)
        found[name] = joblib.load(path)
    return found


def tables(bench):
    ours = {"GeoViSTA": bench.task.units.mean(bench.vectors), **bench.features("untrained", model=bench.model)}
    predictions = {name: predict_splits(bench.task, name, frame) for name, frame in ours.items()}
    bench.write_scores("tables", score_predictions(bench.task, predictions | baselines(bench)))
    return {"dimensions": bench.vectors.shape[1]}


def rings(bench):
    "The default's weight on each ring, and the effect of hiding it, over 200 random tracts."
    rows, found = np.random.default_rng(0).permutation(len(bench.scene))[:200], []
    bench.model.batcher(bench.scene).prepare(rows)
    for view in (bench.model.window(bench.scene, id) for id in bench.scene.ids[rows]):
        attention, effects = view.attention()["table_from_image"], view.effects()
        weights = (np.bincount(view.patch_rings, w.mean(0)[0]) for w in (attention.weights, attention.learned))
        found.append([*weights, effects.rings])
    frame = pd.DataFrame(np.mean(found, 0).T, columns=["weight", "learned", "effect"])
    frame.insert(0, "patch_km", [np.nan, *view.sides_px * bench.scene.raster.pixel_km])
    print(frame.round(3))
    bench.write("rings", frame.reset_index(names="ring"))


def pca(bench):
    figure = plot_components(bench.scene, compare_components(bench.scene, bench.vectors, 8), across=False)
    figure.savefig(bench.args.images / "components.jpg", dpi=110, pil_kwargs={"quality": 80})


def similar(bench):
    features = {"GeoViSTA": bench.task.units.mean(bench.vectors), **bench.features("table", "concat")}
    bench.write_scores("similar", score_similar(bench.task, features))


def imputation(bench):
    scores = score_imputation(bench.model, bench.scene)
    print(imputation_table(scores).round(3))
    bench.write("imputation", scores)


def ablation(bench):
    folder = bench.args.cache / "sweep"
    runs = ablate(bench.scene, bench.county_outcomes, folder, **SWEEP, weights=bench.weights)
    print(judge(runs).round(4))
    bench.write("ablation", runs)
    names = ["reference", "no bias", "no encodings or bias"]
    models = {name: GeoViSTA.load(run_folder(folder, name)) for name in names}
    curves = {name: attention_locality(model, bench.scene).curve for name, model in models.items()}
    bench.write("ablation_curves", pd.concat(curves, names=["variant"]).reset_index("variant"))
    return SWEEP | {"steps": models["reference"].steps}


OF_RUN = [tables, rings, pca, similar, imputation]


def main():
    parts = {part.__name__: part for part in [*OF_RUN, ablation]}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", nargs="?", metavar="RUN")
    parser.add_argument("--scene", type=Path, help="the prepared benchmark (default: the one stored in RUN)")
    parser.add_argument("--embeddings", type=Path, help="RUN's .parquet from `geovista embed`, to save embedding again")
    parser.add_argument("--parts", nargs="+", choices=parts, default=[part.__name__ for part in OF_RUN])
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/geovista/experiments")
    parser.add_argument("--out", type=Path, default=ROOT / "benchmarks/results", help="the folder for the tables")
    parser.add_argument("--images", type=Path, default=ROOT / "nbs/images", help="the folder for the PCA figure")
    args = parser.parse_args()
    if not args.run and (args.parts != ["ablation"] or not args.scene):
        parser.error("give RUN, or --scene with --parts ablation")
    if "GEOVISTA_BENCH_DATA" not in os.environ:
        parser.error("set GEOVISTA_BENCH_DATA to the benchmark's folder")
    for folder in args.out, args.images:
        folder.mkdir(parents=True, exist_ok=True)
    bench, record = Bench(args), args.out / "runs.json"
    for name in args.parts:
        started = time.process_time()
        about = parts[name](bench) or {}
        if parts[name] in OF_RUN:
            model = bench.model
            about |= {"preset": model.preset, "settings": model.overrides, "steps": model.steps}
            about |= {"budget": model.run.about.budget}
        earlier = json.loads(record.read_text()) if record.exists() else {}
        record.write_text(json.dumps(earlier | {name: about}, indent=1) + "\n")
        print(f"{name}: {time.process_time() - started:.0f} CPU seconds\n", flush=True)


if __name__ == "__main__":
    main()
