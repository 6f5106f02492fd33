"""Small input files for the tests of the readers."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine

WEST, NORTH, PIXEL = 0, 2_000_000, 640  # in EPSG:5070, this is Kansas


def albers(column=0, row=0, pixel=PIXEL):
    """A north-up transform whose corner lies so many 640 m pixels from the usual one."""
    return Affine(pixel, 0, WEST + column * PIXEL, 0, -pixel, NORTH - row * PIXEL)


def write_raster(path, values, transform=None, crs=5070, *, names=None, south_up=False, scale=None, **profile):
    """Write `(bands, rows, columns)` or `(rows, columns)` values that are given north-up."""
    values, transform = values.reshape(-1, *values.shape[-2:]), transform or albers()
    count, height, width = values.shape
    if south_up:
        a, _, c, _, e, f = transform[:6]
        values, transform = values[:, ::-1], Affine(a, 0, c, 0, -e, f + e * height)
    path.parent.mkdir(parents=True, exist_ok=True)
    profile = {"driver": "GTiff", "dtype": values.dtype, "crs": crs and f"EPSG:{crs}", "transform": transform} | profile
    with rasterio.open(path, "w", width=width, height=height, count=count, **profile) as file:
        file.write(values)
        if names:
            file.descriptions = names
        if scale:
            file.scales, file.offsets = [scale[0]] * count, [scale[1]] * count
    return path


def frame_of(outlines, crs=5070):
    """Polygons with the ids 01, 02, ... and one column."""
    ids = [f"{i + 1:02}" for i in range(len(outlines))]
    return gpd.GeoDataFrame({"id": ids, "income": np.arange(len(ids)) + 0.5}, geometry=list(outlines), crs=crs)


def boxes(*in_pixels):
    """Polygons from left, top, right and bottom in 640 m pixels."""
    return frame_of(shapely.box(*(np.array(in_pixels) * [PIXEL, -PIXEL, PIXEL, -PIXEL] + [WEST, NORTH] * 2).T))


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def noted(scene, text):
    return any(text in note for note in scene.notes)
