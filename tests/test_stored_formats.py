"""Folders written in each released format must keep opening. Add to `stored/`; never rewrite what is there."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from geovista import GeoViSTA, Scene

pytestmark = pytest.mark.parametrize(
    "stored", sorted(Path(__file__).with_name("stored").glob("format*")), ids=lambda p: p.name
)


def test_a_run_and_its_scene_give_the_embeddings_that_they_gave(stored):
    vectors = GeoViSTA.load(stored / "run").transform(Scene.load(stored / "run/scene"))
    np.testing.assert_allclose(vectors, np.load(stored / "embeddings.npy"), atol=1e-3)


def test_an_unfinished_run_resumes(stored, tmp_path):
    shutil.copytree(stored / "unfinished", tmp_path / "run")
    model = GeoViSTA(device="cpu").fit(Scene.load(stored / "run/scene"), out=tmp_path / "run", resume=True)
    first_step = GeoViSTA.load(stored / "unfinished", unfinished=True).run.progress["joint"].losses
    assert model.run.progress["joint"].losses[:-1] == first_step
    assert GeoViSTA.load(tmp_path / "run").history.equals(model.history)


def test_the_losses_keep_their_names_and_values(stored):
    stored_losses = load_file(stored / "run/weights.safetensors")["joint/losses"]
    history = GeoViSTA.load(stored / "run").history.query("stage == 'joint' and split == 'train'")
    np.testing.assert_allclose(history[["image_loss", "table_loss", "pair_loss"]], stored_losses[:, :3])
    np.testing.assert_allclose(history.loss, stored_losses.sum(1))


def test_a_vit_is_taken_up(stored):
    model = GeoViSTA("tiny").fit(Scene.load(stored / "run/scene"), steps=0, vit=stored / "vit")
    assert model.run.vit.embed.weight.cpu().equal(GeoViSTA.load(stored / "run", device="cpu").run.vit.embed.weight)
