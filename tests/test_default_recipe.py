"""The default recipe from end to end: stopping, resuming, what it never sees, and Scenes that lack a part."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score

from geovista import GeoViSTA, Scene
from geovista.data.splits import HELD_OUT, split_scene
from geovista.data.toy import toy_scene
from geovista.training import fitting

SCENE = toy_scene(120, 40)
SMALL = dict(table_width=16, image_width=8, neighbour_width=8, cross_heads=(4, 1), embedding_width=32, batch_size=64)


def fitted(scene=SCENE, settings=None, **options):
    return GeoViSTA(**SMALL | {"device": "cpu"} | (settings or {})).fit(scene, progress=False, **options)


def weights(model):
    return np.concatenate([values.flatten() for values in model.run.network.state_dict().values()])


@pytest.fixture(scope="module")
def stopped():
    "The table is noise, so the validation loss soon stops falling."
    noise = replace(SCENE, table=np.random.default_rng(0).normal(size=SCENE.table.shape).astype(np.float32))
    return noise, fitted(noise, {"learning_rate": 0.02}, steps=2000)


def test_a_longer_budget_gives_the_same_model(stopped):
    noise, model = stopped
    assert model.steps["joint"] < 1000
    np.testing.assert_array_equal(weights(fitted(noise, {"learning_rate": 0.02}, steps=10**6)), weights(model))


def test_a_run_that_is_winding_down_resumes_to_the_same_end(stopped, tmp_path, monkeypatch):
    noise, model = stopped
    write_state = fitting.write_state

    def write_and_stop(run, folder):
        if len(run.progress["joint"].losses) == model.steps["joint"] - 5:
            write_state(run, folder)
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(fitting, "write_state", write_and_stop)
        fitted(noise, {"learning_rate": 0.02, "checkpoint_seconds": 0}, steps=2000, out=tmp_path / "run")
    GeoViSTA(device="cpu").fit(noise, out=tmp_path / "run", resume=True, progress=False)
    resumed = GeoViSTA.load(tmp_path / "run", device="cpu")
    assert resumed.steps == model.steps
    np.testing.assert_array_equal(weights(resumed), weights(model))


def test_held_out_rows_and_pixels_do_not_reach_the_weights():
    is_held_out = SCENE.position[:, 0] > 30
    split = split_scene(SCENE, is_held_out)
    pixels = np.where(split.pixels[..., None] == HELD_OUT, 0.7, SCENE.raster.pixels)
    table, means = (np.where(is_held_out[:, None], 0.7, values) for values in (SCENE.table, SCENE.raster_means))
    other = replace(SCENE, raster=replace(SCENE.raster, pixels=pixels), table=table, raster_means=means)
    first, second = (fitted(scene, steps=4, holdout=is_held_out) for scene in (SCENE, other))
    np.testing.assert_array_equal(weights(first), weights(second))
    assert first.history.equals(second.history)


def test_a_stored_run_gives_the_embeddings_that_it_gave():
    stored = Path(__file__).with_name("stored") / "rings2"
    vectors = GeoViSTA.load(stored / "run").transform(Scene.load(stored / "run/scene"))
    np.testing.assert_allclose(vectors, np.load(stored / "embeddings.npy"), atol=5e-3)


def test_the_micro_batch_changes_nothing():
    whole, parts = (fitted(settings={"batch_size": 200, "micro_batch": size}, steps=3) for size in (200, 48))
    np.testing.assert_allclose(parts.history.loss, whole.history.loss, rtol=1e-4)


@pytest.mark.parametrize("lacking", ["raster", "table"])
def test_a_scene_with_one_part_gives_useful_vectors(lacking):
    raster = SCENE.raster
    no_bands = replace(
        raster, pixels=raster.pixels[..., :0], scale=raster.scale[:0], offset=raster.offset[:0], bands=[]
    )
    scene = {
        "raster": replace(SCENE, raster=no_bands, raster_means=SCENE.raster_means[:, :0]),
        "table": replace(SCENE, table=SCENE.table[:, :0], columns=[]),
    }[lacking]
    model = fitted(scene, {"learning_rate": 0.01}, steps=30)
    assert cross_val_score(RidgeCV([0.1, 1, 10]), model.transform(scene), SCENE.table[:, 0]).mean() > 0.5
    effects = model.window(scene, scene.ids[0]).effects()
    assert (effects.imagery == 0, effects.table == 0) == (lacking == "raster", lacking == "table")
    with pytest.raises(ValueError, match="needs both a raster and a table"):
        GeoViSTA("tiny").fit(scene)


@pytest.mark.parametrize("n_polygons", [1, 2, 5])
def test_a_handful_of_polygons_get_finite_vectors(n_polygons):
    scene = toy_scene(n_polygons)
    assert np.isfinite(fitted(scene, steps=2).transform(scene)).all(axis=None)


def test_window_settings_and_a_pretrained_vit_select_the_blend_preset():
    sizes = dict(image_width=16, image_depth=1, decoder_width=16, table_width=16, embedding_width=16, batch_size=4)
    windowed = GeoViSTA(**sizes).fit(SCENE, steps=0, vit=GeoViSTA(**sizes, window_px=16).fit(SCENE, steps=0))
    assert (windowed.preset, windowed.settings.window_px) == ("blend", 16)
    with pytest.raises(ValueError, match="has no vision transformer"):
        GeoViSTA().fit(SCENE, steps=0, vit=fitted(steps=0))
