"""Time joint training and embedding: `python benchmarks/speed.py --size default|small|large [--plain]`.

GEOVISTA_BENCH_DATA names the folder of the CONUS benchmark. The last line is JSON, and `--record` keeps it in
results/speed.json. The timed code is what `fit` and `transform` run. For `small` and `large`, which plain.py also has,
only the window centres are swapped for plain.py's.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import geopandas as gpd
import numpy as np
import torch
from records import report
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from geovista import GeoViSTA, Scene
from geovista.batches.draws import WindowSource
from geovista.batches.groups import covers
from geovista.data.splits import split_scene
from geovista.data.windows import draw_polygons
from geovista.kernels.devices import autocast, compile_layers
from geovista.recipes.tokens import fused_tokens, row_tokens
from geovista.training.loop import Progress, updates

SIZES = {
    "default": ("default", {}),
    "small": ("small", {}),
    "large": ("paper", {"window_px": 64, "patch_px": 4, "batch_size": 4, "embed_max_rows": 256, "embed_spread": 0.5}),
}


class PlainCentres(WindowSource):
    "The centres that plain.py draws, in its order."

    def __init__(self, batcher, settings):
        super().__init__(batcher, settings)
        self.rng = np.random.default_rng(0)

    def centres(self, n, rng):
        return self.batcher.scene.position[draw_polygons(self.chances, n, self.rng)]


def read_benchmark(state: str = "") -> Scene:
    data = Path(os.environ["GEOVISTA_BENCH_DATA"])
    tracts = gpd.read_parquet(data / "tracts.parquet")
    tracts = tracts[tracts.GEOID.str.startswith(state)]
    return Scene.read(data / "raster.tif", tracts, data / "features.parquet", id="GEOID", pixel_km=1.28)


def peak_gflops(dtype: torch.dtype, n: int = 3072) -> float:
    a, times = torch.randn(n, n, dtype=dtype), []
    for _ in range(6):
        start = time.perf_counter()
        a @ a
        times.append(time.perf_counter() - start)
    return 2 * n**3 / min(times) / 1e9


def time_training(model: GeoViSTA, scene: Scene, n_steps: int) -> tuple[float, float]:
    "Seconds for `n_steps` after two of warm-up, and the GFLOP that their matrix products need."
    split = split_scene(scene, share=0)
    batcher = model.run.recipe.batcher(scene, split)
    stage = model.run.recipe.stages(batcher, split)[-1]

    def warmed_up(settings):
        source = stage.source if settings.rings else PlainCentres(batcher, settings)
        steps = updates(replace(stage, source=source), settings, Progress(10**6))
        list(islice(steps, 2))
        return islice(steps, n_steps)

    steps, start = warmed_up(model.settings), time.perf_counter()
    list(steps)
    seconds = time.perf_counter() - start
    torch.compiler.set_stance("force_eager")
    steps = warmed_up(replace(model.settings, mixed_precision=False))
    # Counted on the plain float32 path, so that rows added for rounding do not pass for work.
    plain_products = patch("geovista.kernels.matmul._HAS_ONEDNN", False)
    with plain_products, sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        list(steps)
    return seconds, counter.get_total_flops() / 1e9


@torch.no_grad()
def rate_with_a_window_each(model: GeoViSTA, scene: Scene, n_timed: int = 1024) -> float:
    "Polygons a second over the whole Scene: every row is encoded, and the windows of `n_timed` stand for them all."
    network, batcher, settings = model.run.network, model.batcher(scene), replace(model.settings, embed_spread=0)
    start = time.perf_counter()
    tokens = row_tokens(network, batcher, settings, np.arange(len(scene)))
    encoded = time.perf_counter()
    for cover in covers(np.random.default_rng(0).permutation(len(scene))[:n_timed], batcher, settings):
        fused_tokens(network, batcher, tokens[cover.windows.rows], cover.windows, cover.is_member)
    return 1 / ((encoded - start) / len(scene) + (time.perf_counter() - encoded) / n_timed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", choices=SIZES, default="small")
    parser.add_argument("--steps", type=int, default=30, help="timed training steps, after two of warm-up")
    parser.add_argument("--plain", action="store_true", help="run plain.py first, and add the ratios")
    parser.add_argument("--float32", action="store_true", help="train in float32 even where the CPU has bfloat16")
    parser.add_argument("--compile", action="store_true", help="train with compiled layers")
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    if args.plain and args.size == "default":
        parser.error("plain.py is the paper's model, so it has no counterpart of the default")
    if args.plain:
        options = ["--size", args.size, "--steps", str(args.steps), "--embed", "256" if args.size == "small" else "32"]
        plain = json.loads(subprocess.check_output([sys.executable, Path(__file__).with_name("plain.py"), *options]))
    scene, (preset, settings) = read_benchmark(), SIZES[args.size]
    settings |= {"device": "cpu", "validation_share": 0, "mixed_precision": False if args.float32 else None}
    model = GeoViSTA(preset, **settings).fit(scene, steps=0)
    if args.compile:
        compile_layers(model.run.network)
    with autocast(torch.device("cpu"), model.settings.mixed_precision, model.settings.table_width):
        dtype = "bfloat16" if torch.is_autocast_enabled("cpu") else "float32"
    peak, (seconds, gflop) = peak_gflops(getattr(torch, dtype)), time_training(model, scene, args.steps)
    embedded = read_benchmark("39") if args.size == "large" else scene  # Ohio
    start = time.perf_counter()
    model.transform(embedded, progress=False)
    rates = {
        "train_regions_per_s": args.steps * model.settings.batch_size / seconds,
        "embed_polygons_per_s": len(embedded) / (time.perf_counter() - start),
    }
    peak = max(peak, peak_gflops(getattr(torch, dtype)))
    result = rates | {"train_gflops": gflop / seconds, "peak_gflops": peak, "share_of_peak": gflop / seconds / peak}
    if args.size == "small":
        result["each_polygons_per_s"] = rate_with_a_window_each(model, scene)
    if args.plain:
        result |= {f"plain_{key}": plain[key] for key in rates}
        result |= {f"{key.split('_')[0]}_ratio": rate / plain[key] for key, rate in rates.items()}
    if args.plain and args.size == "small":
        result["each_ratio"] = result["each_polygons_per_s"] / plain["embed_polygons_per_s"]
    name = f"{args.size}, {dtype}" + (", compiled" if args.compile else "")
    report("speed", {name: result | {"threads": torch.get_num_threads()}}, args.record)


if __name__ == "__main__":
    main()
