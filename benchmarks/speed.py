"""Time joint training and embedding against plain.py: `python benchmarks/speed.py --size small|large [--plain]`.

GEOVISTA_BENCH_DATA names the folder of the CONUS benchmark. The last line is JSON, with plain.py's keys first.
The timed code is what `fit` and `transform` run; only the window centres are swapped for plain.py's.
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
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from geovista import GeoViSTA, Scene
from geovista.batches.draws import WindowSource
from geovista.data.splits import split_scene
from geovista.data.windows import draw_polygons
from geovista.kernels.devices import autocast
from geovista.training.loop import Progress, updates

SIZES = {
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
    _, stage = model.run.recipe.stages(batcher, split)

    def warmed_up(settings):
        steps = updates(replace(stage, source=PlainCentres(batcher, settings)), settings, Progress(10**6))
        list(islice(steps, 2))
        return islice(steps, n_steps)

    steps, start = warmed_up(model.settings), time.perf_counter()
    list(steps)
    seconds, steps = time.perf_counter() - start, warmed_up(replace(model.settings, mixed_precision=False))
    # Counted on the plain float32 path, so that rows added for rounding do not pass for work.
    plain_products = patch("geovista.kernels.matmul._HAS_ONEDNN", False)
    with plain_products, sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        list(steps)
    return seconds, counter.get_total_flops() / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", choices=SIZES, default="small")
    parser.add_argument("--steps", type=int, default=30, help="timed training steps, after two of warm-up")
    parser.add_argument("--plain", action="store_true", help="run plain.py first, and add the ratios")
    parser.add_argument("--float32", action="store_true", help="train in float32 even where the CPU has bfloat16")
    args = parser.parse_args()
    if args.plain:
        options = ["--size", args.size, "--steps", str(args.steps), "--embed", "256" if args.size == "small" else "32"]
        plain = json.loads(subprocess.check_output([sys.executable, Path(__file__).with_name("plain.py"), *options]))
    scene, (preset, settings) = read_benchmark(), SIZES[args.size]
    settings |= {"device": "cpu", "validation_share": 0, "mixed_precision": False if args.float32 else None}
    model = GeoViSTA(preset, **settings).fit(scene, steps=0)
    with autocast(torch.device("cpu"), model.settings.mixed_precision, model.settings.table_width):
        dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
    peak, (seconds, gflop) = peak_gflops(dtype), time_training(model, scene, args.steps)
    embedded = scene if args.size == "small" else read_benchmark("39")  # Ohio
    start = time.perf_counter()
    model.transform(embedded, progress=False)
    rates = {
        "train_regions_per_s": args.steps * model.settings.batch_size / seconds,
        "embed_polygons_per_s": len(embedded) / (time.perf_counter() - start),
    }
    peak = max(peak, peak_gflops(dtype))
    result = rates | {"train_gflops": gflop / seconds, "peak_gflops": peak, "share_of_peak": gflop / seconds / peak}
    result["float32_peak_gflops"] = peak_gflops(torch.float32)
    if args.plain:
        result |= {f"plain_{key}": plain[key] for key in rates}
        result |= {f"{key.split('_')[0]}_ratio": rate / plain[key] for key, rate in rates.items()}
    print(
        json.dumps(
            {"size": args.size, "training": str(dtype)} | {key: round(value, 2) for key, value in result.items()}
        )
    )


if __name__ == "__main__":
    main()
