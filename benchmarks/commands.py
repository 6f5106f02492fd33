"""Time the commands and the public calls of the default preset, and keep the figures in results/commands.json.

    python benchmarks/commands.py                                      # the speed page's tables
    python benchmarks/commands.py --scene national --commands report   # some again; with no name, all
    python benchmarks/commands.py --scene calgary --calls explain regions
    python benchmarks/commands.py --ten-times

A scene is `sample`, `national` (the folder GEOVISTA_BENCH_DATA) or the name of a folder in scenes/ beside that.
A command runs in a process of its own, so its time includes the imports. A call gets a freshly loaded model, and its
peak memory is that of the whole process meanwhile. It needs Linux. Downloads are not timed. What `demo` and
the national `fit --minutes 1` made is scored afterwards, as `r2`.
"""

import argparse
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

from prepare import enlarge, in_fresh_process
from records import report

COMMANDS = {
    "--help": "--help",
    "demo": "demo --out {out}",
    "inspect": "inspect {files}",
    "prepare": "prepare {files} --out {work}/scene --overwrite",
    "fit --minutes 1": "fit {files} --minutes 1 --out {out}",
    "fit --steps 20": "fit --scene {work}/scene --steps 20 --out {work}/run --overwrite",
    "embed": "embed {run} --out {work}/vectors.parquet --overwrite",
    "impute": "impute {run} --out {out}.parquet",
    "probe": "probe {embedded} --outcomes {outcomes}",
    "predict": "predict {embedded} --outcomes {outcomes} --out {out}.parquet",
    "regions": "regions {embedded} -k 8 --out {out}.parquet",
    "change": "change {run} --table {work}/later.parquet --out {out}.parquet",
    "report": "report {embedded} --out {out}.html",
    "report --outcomes": "report {embedded} --outcomes {outcomes} --out {out}.html",
    "uses similar": "uses similar {embedded} --to {first_id}",
    "uses impute": "uses impute {run}",
    "uses downscale": "uses downscale {embedded} --outcomes {outcomes} --out {out}.parquet",
    "uses locality": "uses locality {run}",
    "uses pca": "uses pca {embedded}",
    "pretrain --steps 20": "pretrain --scene {work}/scene --steps 20 --out {out}",
    "ablate --steps 2": "ablate --scene {work}/scene --outcomes {outcomes} --steps 2 --parts e --seeds 2 --out {out}",
}
ONLY_ON = {  # `downscale` needs outcomes of larger units
    "--help": "sample", "demo": "sample", "fit --minutes 1": "national",
    "uses downscale": "national", "downscale": "national",
}  # fmt: skip


@dataclass(frozen=True)
class Data:
    "A scene's files, and a folder for what is made of them."

    name: str
    raster: Path
    polygons: Path
    table: Path
    outcomes: Path
    id: str
    work: Path
    run: Path

    @staticmethod
    def named(name: str, work: Path, run: Path | None = None) -> "Data":
        if name == "sample":
            folder = Path(__file__).parents[1] / "geovista" / "sample"
            files, id = ["land.tif", "counties.parquet", "census.csv", "outcomes.csv"], "FIPS"
        elif name in ("national", "ten-times"):
            folder = Path(os.environ["GEOVISTA_BENCH_DATA"]) if name == "national" else work / name
            files, id = ["raster.tif", "tracts.parquet", "features.parquet", "county_outcomes.parquet"], "GEOID"
        else:
            folder = Path(os.environ["GEOVISTA_BENCH_DATA"]).parent / "scenes" / name
            files, id = ["raster.tif", "polygons.parquet", "features.parquet", "outcomes.parquet"], "id"
        (work / name).mkdir(parents=True, exist_ok=True)
        return Data(name, *(folder / file for file in files), id, work / name, run or work / name / "run")


def write_later_table(data: Data) -> str:
    "The table with a twentieth of its rows given another's numbers, as a second date. Returns the first id."
    import pandas as pd

    is_text = data.table.suffix == ".csv"
    table = pd.read_csv(data.table, dtype={data.id: str}) if is_text else pd.read_parquet(data.table)
    numbers = table.select_dtypes("float").columns
    table.loc[table.index[::20], numbers] = table[numbers].to_numpy()[::20][::-1]
    table.to_parquet(data.work / "later.parquet")
    return str(table[data.id].iloc[0])


def wait_for(pid: int) -> tuple[int, resource.struct_rusage, int]:
    "A process's exit status and usage, and the most memory that it was seen to hold outside mapped files, in kB."
    own_kb = 0
    while not (ended := os.wait4(pid, os.WNOHANG))[0]:
        own_kb = max([own_kb, *map(int, re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()))])
        time.sleep(0.02)
    return *ended[1:], own_kb


def score_of(name: str, out: Path) -> float:
    "The mean R2 of a linear probe on random counties."
    import geovista as gv

    if name == "demo":
        scene, outcomes = gv.load_sample()
        return gv.probe(out / "embeddings.parquet", outcomes, scene).r2.mean()
    from quality import county_scores

    vectors = gv.GeoViSTA.load(out).transform(gv.Scene.load(out / "scene"), progress=False)
    return county_scores(vectors, repeats=3)["counties random"]


def time_command(name: str, data: Data) -> dict[str, float]:
    "What the command needs is made first, if an earlier one has not left it."
    line, is_run_ours = COMMANDS[name], data.run == data.work / "run"
    if "--scene" in line and not (data.work / "scene").exists():
        time_command("prepare", data)
    if ("{run}" in line or "{embedded}" in line) and is_run_ours and not data.run.exists():
        time_command("fit --steps 20", data)
    if "{embedded}" in line and not (data.work / "vectors.parquet").exists():
        time_command("embed", data)
    first_id = in_fresh_process(write_later_table, data) if "later" in line or "{first_id}" in line else ""
    line = line.replace("{files}", "--raster {raster} --polygons {polygons} --table {table} --id {id}")
    line = line.replace("{embedded}", "{run} --embeddings {work}/vectors.parquet")
    with tempfile.TemporaryDirectory(dir=data.work) as scratch:
        words = [word.format(**vars(data), out=Path(scratch, "out"), first_id=first_id) for word in line.split()]
        with Path(scratch, "log").open("w") as log:
            start = time.perf_counter()
            process = subprocess.Popen([sys.executable, "-m", "geovista", *words], stdout=log, stderr=log)
            status, usage, own_kb = wait_for(process.pid)
        if status:
            raise RuntimeError(f"geovista {' '.join(words)}\n{Path(scratch, 'log').read_text()[-1000:]}")
        figures = {"seconds": time.perf_counter() - start, "peak_gb": usage.ru_maxrss * 1024 / 1e9}
        figures["own_gb"] = own_kb * 1024 / 1e9
        if (data.name, name) in [("sample", "demo"), ("national", "fit --minutes 1")]:
            figures["r2"] = in_fresh_process(score_of, name, Path(scratch, "out"))
        return figures


def calls_on(data: Data, out: Path) -> dict:
    "By name: a function of a loaded model and, if it needs one, a function that makes its other arguments."
    import numpy as np
    import pandas as pd

    import geovista as gv
    from geovista.evaluation.imputing import score_imputation
    from geovista.evaluation.locality import attention_locality

    scene, vectors = gv.Scene.load(data.run / "scene"), pd.read_parquet(data.work / "vectors.parquet")
    vectors, outcomes, first = (
        vectors.set_index(data.id) if data.id in vectors else vectors,
        data.outcomes,
        scene.ids[0],
    )
    later = np.array(scene.table)
    later[::20] = later[::20][::-1]

    def predictor():
        return gv.Predictor().fit(vectors, outcomes, scene)

    return {
        "Scene.read": [lambda _: gv.Scene.read(data.raster, data.polygons, data.table, id=data.id)],
        "Scene.save": [lambda _: scene.save(out / "scene")],
        "Scene.load": [lambda _: gv.Scene.load(data.run / "scene")],
        "fit, 20 steps": [lambda _: gv.GeoViSTA().fit(scene, steps=20, progress=False)],
        "pretrain, 20 steps": [lambda _: gv.pretrain([scene.raster], steps=20, progress=False)],
        "save": [lambda model: model.save(out / "run")],
        "GeoViSTA.load": [lambda _: gv.GeoViSTA.load(data.run)],
        "transform": [lambda model: model.transform(scene, progress=False)],
        "transform, 10 ids": [lambda model: model.transform(scene, progress=False, ids=scene.ids[:10])],
        "write_table": [lambda _: gv.write_table(vectors, out / "vectors.parquet")],
        "window": [lambda model: model.window(scene, first).attention()],
        "impute": [lambda model: model.impute(scene)],
        "score_imputation": [lambda model: score_imputation(model, scene)],
        "probe": [lambda _: gv.probe(vectors, outcomes, scene)],
        "compare": [lambda model: gv.compare(model, scene, outcomes, vectors)],
        "predict": [lambda _: gv.predict(vectors, outcomes, scene)],
        "Predictor.predict": [lambda _, fitted: fitted.predict(vectors, scene), predictor],
        "explain": [
            lambda model, fitted: gv.explain(model, scene, fitted, first, outcome=fitted.scores.outcome[0]),
            predictor,
        ],
        "downscale": [lambda _: gv.downscale(vectors, outcomes, scene)],
        "regions": [lambda _: gv.regions(vectors, scene, k=8)],
        "change": [lambda model: gv.change(model, scene, replace(scene, table=later), progress=False)],
        "similar": [lambda _: gv.similar(vectors, first)],
        "pca": [lambda _: gv.pca(vectors)],
        "attention_locality": [lambda model: attention_locality(model, scene)],
        "explore": [lambda model: gv.explore(model, scene, vectors)],
        "write_report": [lambda model: gv.write_report(model, scene, out / "report.html", vectors)],
    }


def suited(names, data: Data) -> list[str]:
    return [name for name in names if ONLY_ON.get(name, data.name) == data.name]


def record(kind: str, name: str, data: Data, measure, *arguments) -> bool:
    "Whether it worked. One failure does not stop the others."
    try:
        row = {"kind": kind, "name": name, "scene": data.name} | measure(*arguments)
    except Exception:
        print(f"FAILED: {name} on {data.name}\n{traceback.format_exc(-2)}", file=sys.stderr)
        return False
    report("commands", {f"{data.name}: {kind} {name}": row})
    return True


def time_calls(names: list[str], data: Data) -> bool:
    import geovista
    from geovista.memory import release_memory

    warnings.simplefilter("ignore")
    for name in geovista.__all__:
        getattr(geovista, name)  # so that no call pays for these imports
    made = {}

    def time_call(call, *makers):
        made.update({maker: maker() for maker in makers if maker not in made})
        arguments = geovista.GeoViSTA.load(data.run), *map(made.get, makers)
        release_memory()
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        start = time.perf_counter()
        call(*arguments)
        seconds, status = time.perf_counter() - start, Path("/proc/self/status").read_text()
        return {"seconds": seconds, "peak_gb": int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e9}

    with tempfile.TemporaryDirectory(dir=data.work) as scratch:
        calls = calls_on(data, Path(scratch))
        worked = [record("call", name, data, time_call, *calls[name]) for name in names or suited(calls, data)]
    return all(worked)


def measure(data: Data, commands: list[str] | None, calls: list[str] | None = None) -> bool:
    "None stands for no commands or calls, and an empty list for all."
    if commands == []:
        commands = suited(COMMANDS, data)
    worked = [record("command", name, data, time_command, name, data) for name in commands or []]
    if calls is not None:
        if not (data.work / "vectors.parquet").exists():
            time_command("embed", data)
        worked.append(in_fresh_process(time_calls, calls, data))
    return all(worked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scene", help="time only this one")
    parser.add_argument("--commands", nargs="*", metavar="NAME", help="whole names, or their starts, such as 'uses'")
    parser.add_argument("--calls", nargs="*", metavar="NAME")
    parser.add_argument("--run", type=Path, help="a fitted run of --scene (default: 20 steps)")
    parser.add_argument("--ten-times", action="store_true", help="prepare, fit and embed ten copies of national")
    parser.add_argument("--work", type=Path, metavar="FOLDER", help="keep the runs and vectors here for another time")
    args = parser.parse_args()
    starts = tuple(args.commands or ())
    if unknown := [start for start in starts if not any(name.lstrip("-").startswith(start) for name in COMMANDS)]:
        parser.error(f"there is no command {unknown[0]!r}")
    commands = args.commands and [name for name in COMMANDS if name.lstrip("-").startswith(starts)]
    work = args.work or Path(tempfile.mkdtemp())
    try:
        if args.ten_times:
            data = Data.named("ten-times", work)
            if not data.table.exists():
                in_fresh_process(enlarge, Path(os.environ["GEOVISTA_BENCH_DATA"]), data.work, 10)
            worked = [measure(data, commands or ["prepare", "fit --steps 20", "embed"])]
        elif args.scene:
            is_all = args.commands is None and args.calls is None
            worked = [measure(Data.named(args.scene, work, args.run), *([], []) if is_all else (commands, args.calls))]
        else:
            worked = [measure(Data.named(name, work), [], []) for name in ("sample", "calgary", "national")]
    finally:
        if not args.work:
            shutil.rmtree(work)
    sys.exit(not all(worked))


if __name__ == "__main__":
    main()
