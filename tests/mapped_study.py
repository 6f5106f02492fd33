"""The model, Scene and outcomes that the tests of maps share. Names hold characters that could break a page."""

from dataclasses import replace

import numpy as np
import pandas as pd

from geovista import GeoViSTA
from geovista.data.toy import toy_scene
from geovista.maps.study import Study

ODD = '</script><b id=made>{{x}}{% y %} "é" &amp; $a_b$'
NAMES = {3: "Cook, Illinois", 4: "Cooke, Texas", 5: "St. Louis, Missouri", 6: "Dona Ana, New Mexico"}
RATE = f"rate {ODD}"


def make_study():
    """120 polygons with two bands. The outcome is for units of four polygons, and the last unit has none."""
    scene = toy_scene(n_polygons=120, size_px=48, n_bands=2)
    ids = np.array([f"u{row // 4:02}{'abcd'[row % 4]}" for row in range(120)])
    names = np.array([NAMES.get(row, f"Place {row} {ODD}") for row in range(120)])
    scene = replace(scene, ids=ids, names=names, columns=[ODD, *scene.columns[1:]], notes=[ODD])
    model = GeoViSTA("tiny", window_px=24, patch_px=4).fit(scene, steps=10, progress=False)
    rate = (scene.raster_means[:, 0] ** 2 + scene.table[:, 0]).reshape(30, 4).mean(1)
    outcomes = pd.DataFrame({RATE: rate[:29]}, pd.Index([f"u{unit:02}" for unit in range(29)], name="unit"))
    return Study(model, scene, model.transform(scene, progress=False), outcomes)


def make_ringed_study(scene):
    """The same Scene, as a small default model sees it."""
    widths = {"table_width": 32, "image_width": 16, "neighbour_width": 16, "embedding_width": 64}
    return Study(GeoViSTA(**widths, n_rings=4).fit(scene, steps=0, progress=False), scene)
