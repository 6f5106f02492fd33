"""Time training on made-up data of the paper's shape: `python benchmarks/gpu.py [--preset paper|default]`.

It needs torch, numpy, safetensors and tqdm, and no GIS library, data file or installation. The scene has 64 bands of
unit vectors at 640 m and 139 columns, and its windows hold about as many rows as those of the CONUS tracts.
The last line is JSON, and `--record` keeps it in results/gpu.json.
`--device cpu --batch 2 --steps 1` checks the path where there is no GPU.
"""

import argparse
import sys
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from records import report

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from geovista import GeoViSTA, settings_for
from geovista.data.splits import split_scene
from geovista.data.toy import scene_of_boxes, toy_raster
from geovista.kernels.devices import choose_device, compile_layers, missing_for_compiling
from geovista.training.loop import Progress, updates

# Rows in an 82 km window centred at random in the contiguous US, by percentile.
PERCENTILES, ROWS = [0, 5, 25, 50, 75, 95, 99, 100], [1, 3, 9, 25, 64, 294, 784, 1000]


def made_up_scene(side: int = 12, block_px: int = 192):
    "Blocks that each hold a cluster of polygons, sized so that a window holds one cluster and each is equally likely."
    rng, boxes = np.random.default_rng(0), []
    counts = np.exp(np.interp(np.linspace(0, 100, side**2), PERCENTILES, np.log(ROWS))).round().astype(int)
    for corner, count in zip(np.indices((side, side)).reshape(2, -1).T, counts, strict=True):
        centres, half = (corner + 0.5) * block_px + rng.uniform(-30, 30, (count, 2)), 10 / count**0.5
        boxes.append(np.c_[centres - half, centres + half])
    raster = toy_raster(4 * block_px, 64, pixel_km=0.64, is_unit_vector=True)
    grid = toy_raster(side * block_px, 1, pixel_km=0.64)
    pixels = np.tile(raster.pixels, (side // 4, side // 4, 1))
    raster = replace(raster, pixels=pixels, lattice=grid.lattice, transform=grid.transform)
    return scene_of_boxes(raster, np.concatenate(boxes), n_columns=139)


def time_stage(stage, settings, n_steps: int, n_warm_up: int) -> dict[str, float]:
    device, start = next(stage.module.parameters()).device, time.perf_counter()
    if is_gpu := device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    with closing(updates(stage, settings, Progress(10**6))) as steps:
        torch.stack(list(islice(steps, n_warm_up))).tolist()  # waits for the device
        warm = time.perf_counter()
        outcomes = torch.stack(list(islice(steps, n_steps))).cpu()
        seconds = time.perf_counter() - warm
    assert outcomes.isfinite().all() and not outcomes[:, -1].any()
    result = {"examples_per_s": n_steps * stage.batch_size / seconds, "steps": n_steps, "warm_up_s": warm - start}
    return result | ({"peak_gb": torch.cuda.max_memory_allocated(device) / 1e9} if is_gpu else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--preset", default="paper")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--stage", choices=["pretrain", "joint"], help="default: each that the preset has")
    parser.add_argument("--steps", type=int, default=30, help="timed steps, after a third as many to warm up")
    parser.add_argument("--batch", type=int, help="for every stage (default: the preset's)")
    parser.add_argument("--micro-batch", type=int, help="default: as `fit` chooses it")
    parser.add_argument("--no-compile", action="store_true")
    parser.add_argument("--record", action="store_true")
    args = parser.parse_args()
    device, scene = choose_device(args.device), made_up_scene()
    sizes = {"batch_size": args.batch, "micro_batch": args.micro_batch}
    if not settings_for(args.preset).rings:
        sizes["pretrain_batch_size"] = args.batch
    settings = {name: size for name, size in sizes.items() if size}
    run = GeoViSTA(args.preset, device=args.device, validation_share=0, **settings).fit(scene, steps=0).run
    split, is_gpu = split_scene(scene, share=0), device.type == "cuda"
    if is_compiled := is_gpu and not args.no_compile and not missing_for_compiling(device):
        compile_layers(run.network)
    results = {}
    for stage in run.recipe.stages(run.recipe.batcher(scene, split), split):
        if args.stage in (None, stage.name):
            result = {"preset": args.preset, "stage": stage.name, "compiled": is_compiled}
            result |= {"device": torch.cuda.get_device_name(device) if is_gpu else args.device}
            name = f"{args.preset} {stage.name}" + (" compiled" if is_compiled else "")
            results[name] = result | time_stage(stage, run.settings, args.steps, args.steps // 3 + 1)
    report("gpu", results, args.record)


if __name__ == "__main__":
    main()
