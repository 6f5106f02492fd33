"""Time files -> stored Scene, and reopening it. The last line printed is JSON.

    GEOVISTA_BENCH_DATA=path/to/conus python benchmarks/prepare.py [--scale 10] [--keep FOLDER]

Each step runs in a fresh process, so times include imports, and the peak memory is that step's alone. With `--scale N`
the input is N copies of the benchmark, shrunk to lie side by side on the same ground: N times the polygons and pixels.
"""

import argparse
import json
import math
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def enlarge(data, folder, scale):
    import geopandas as gpd
    import pandas as pd
    import rasterio
    from affine import Affine

    n_down = max(n for n in range(1, math.isqrt(scale) + 1) if scale % n == 0)
    n_across = scale // n_down
    places = [divmod(copy, n_across) for copy in range(scale)]
    with rasterio.open(data / "raster.tif") as source:
        pixels, profile, names, (west, south, east, north) = (
            source.read(),
            source.profile,
            source.descriptions,
            source.bounds,
        )
    _, height, width = pixels.shape
    pixel = profile["transform"].a / n_across
    profile |= {"height": n_down * height, "width": n_across * width, "predictor": 2, "zlevel": 1, "bigtiff": "yes"}
    with rasterio.open(
        folder / "raster.tif", "w", **profile | {"transform": Affine(pixel, 0, west, 0, -pixel, north)}
    ) as file:
        file.descriptions = names
        for down, across in places:
            file.write(pixels, window=((down * height, (down + 1) * height), (across * width, (across + 1) * width)))

    def copies(frame):
        return [frame.assign(GEOID=frame["GEOID"] + f"-{copy}") for copy in range(scale)]

    tracts = gpd.read_parquet(data / "tracts.parquet")
    small = tracts.geometry.to_crs(profile["crs"]).scale(1 / n_across, 1 / n_across, origin=(west, north))
    moved = (
        small.translate(across * (east - west) / n_across, down * (south - north) / n_across) for down, across in places
    )
    shapes = [
        copy.set_geometry(outlines.to_crs(tracts.crs)) for copy, outlines in zip(copies(tracts), moved, strict=True)
    ]
    pd.concat(shapes, ignore_index=True).to_parquet(folder / "tracts.parquet")
    pd.concat(copies(pd.read_parquet(data / "features.parquet")), ignore_index=True).to_parquet(
        folder / "features.parquet"
    )


def prepare(data, out):
    start, cpu_start = time.perf_counter(), time.process_time()
    from geovista import Scene

    scene = Scene.read(data / "raster.tif", data / "tracts.parquet", data / "features.parquet", id="GEOID", out=out)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "polygons": len(scene),
        "pixels": math.prod(scene.raster.pixels.shape[:2]),
        "prepare_s": round(time.perf_counter() - start, 1),
        "prepare_cpu_s": round(time.process_time() - cpu_start, 1),
        "peak_gb": round(peak_bytes / 1e9, 2),
    }


def reopen(out):
    start = time.perf_counter()
    from geovista import Scene

    Scene.load(out)
    return {"reopen_s": round(time.perf_counter() - start, 2)}


def in_fresh_process(step, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(step, *args).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=int, default=1, help="times the benchmark's polygons and pixels")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="store the Scene here, a new folder, and leave it")
    args = parser.parse_args()
    if "GEOVISTA_BENCH_DATA" not in os.environ:
        parser.error("set GEOVISTA_BENCH_DATA to the folder with raster.tif, tracts.parquet and features.parquet")
    data = Path(os.environ["GEOVISTA_BENCH_DATA"])
    with tempfile.TemporaryDirectory() as scratch:
        if args.scale > 1:
            in_fresh_process(enlarge, data, data := Path(scratch), args.scale)
        out = args.keep or Path(scratch) / "scene"
        print(json.dumps({"scale": args.scale} | in_fresh_process(prepare, data, out) | in_fresh_process(reopen, out)))


if __name__ == "__main__":
    main()
