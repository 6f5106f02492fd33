"""The GPU path. Each test runs on a GPU if there is one, and on the CPU as far as that can stand in.

This file needs only torch, numpy, safetensors, tqdm and pytest.
"""

import subprocess
import sys
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from geovista import GeoViSTA
from geovista.data.splits import split_scene
from geovista.data.toy import toy_scene
from geovista.inference.embedding import embed
from geovista.training.fitting import Job
from geovista.training.loop import Progress, updates

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
DEVICES, PRESETS = ["cpu", pytest.param("cuda", marks=needs_gpu)], ["default", "tiny", "small"]
SCENE = toy_scene(150, 48)
SHORT = {"batch_size": 8, "joint_steps": 3, "mixed_precision": False}
WINDOWS = {"window_px": 16, "patch_px": 4, "pretrain_batch_size": 8, "pretrain_steps": 3}


def fitted(preset, steps=None, **settings):
    model = GeoViSTA(preset, **SHORT | ({} if preset == "default" else WINDOWS) | settings)
    model.fit(SCENE, steps=steps, progress=False)
    assert model.settings.rings == (preset == "default")
    return model


def losses(model):
    return np.concatenate([progress.losses for progress in model.run.progress.values()], axis=None)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("device", DEVICES)
def test_bfloat16_follows_float32(device, preset):
    exact, mixed = fitted(preset, device="cpu"), fitted(preset, device=device, mixed_precision=True)
    np.testing.assert_allclose(losses(mixed), losses(exact), rtol=0.05)
    assert not np.array_equal(losses(mixed), losses(exact))


@needs_gpu
@pytest.mark.parametrize("preset", PRESETS)
def test_a_gpu_trains_and_embeds_as_a_cpu_does(preset, tmp_path):
    on_gpu = fitted(preset, device="cuda")
    np.testing.assert_allclose(losses(on_gpu), losses(fitted(preset, device="cpu")), rtol=1e-2)
    on_gpu.save(tmp_path)
    models = on_gpu, GeoViSTA.load(tmp_path, device="cpu")
    vectors = (next(embed(m.run, m.batcher(SCENE), len(SCENE))) for m in models)
    np.testing.assert_allclose(*vectors, atol=1e-2)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=needs_gpu)])
def test_a_step_never_waits_for_the_device(device, preset, monkeypatch):
    "A meta tensor has no values, so reading one raises, and so does mixing it with a tensor left on the host."
    run, device = fitted(preset, steps=0, device="cpu").run, torch.device(device)
    run.network.to(device)
    split = split_scene(SCENE)
    stages = run.recipe.stages(run.recipe.batcher(SCENE, split), split)
    if device.type == "meta":  # it has neither autocast nor a fused optimiser
        monkeypatch.setattr("geovista.training.loop.autocast", lambda *_: torch.enable_grad())
        monkeypatch.setattr(torch.optim.AdamW, "step", lambda _: None)
    for stage in stages:
        steps = updates(stage, run.settings, Progress(99))
        next(steps)
        if device.type == "cuda":
            torch.cuda.set_sync_debug_mode("error")
        try:
            assert [outcome.device.type for outcome in islice(steps, 3)] == [device.type] * 3
        finally:
            if device.type == "cuda":
                torch.cuda.set_sync_debug_mode("default")


def test_the_compiled_layers_trace_whole_and_change_nothing(monkeypatch):
    "Graph capture and autograd are checked here; generating code takes minutes on a CPU and is left to the GPU tests."
    compile_, layers = torch.nn.Module.compile, []

    def trace(layer):
        layers.append(layer)
        compile_(layer, backend="aot_eager", fullgraph=True)

    monkeypatch.setattr(torch.nn.Module, "compile", trace)
    monkeypatch.setattr("geovista.training.fitting.missing_for_compiling", lambda _: "")
    np.testing.assert_allclose(
        *(losses(fitted("tiny", device="cpu", compile=flag)) for flag in (True, False)), rtol=1e-4
    )
    assert layers


def test_a_small_card_gets_smaller_parts_unless_told_otherwise(monkeypatch):
    monkeypatch.setattr("geovista.training.fitting.choose_device", lambda _: torch.device("cuda", 0))
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=16 * 2**30))
    sizes = [Job("run", "paper", asked, {}).settings.micro_batch for asked in ({}, {"micro_batch": 128})]
    assert sizes == [64, 128]


def test_asking_to_compile_with_no_compiler_is_refused_before_anything_is_written(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    for variable in "CC", "CXX":
        monkeypatch.delenv(variable, raising=False)
    with pytest.raises(ValueError, match="compile=True needs the compiler"):
        GeoViSTA("tiny", compile=True).fit(SCENE, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert np.isfinite(losses(fitted("tiny"))).all()


def test_a_prepared_scene_trains_with_no_gis_library(tmp_path):
    SCENE.save(tmp_path / "scene")
    absent = [
        "pandas",
        "geopandas",
        "shapely",
        "rasterio",
        "pyproj",
        "scipy",
        "sklearn",
        "matplotlib",
        "fastcore",
        "pyarrow",
    ]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); from geovista.cli import main; sys.exit(main())"
    data = ["--scene", tmp_path / "scene", "--preset", "tiny", "--steps", "2", "--out"]
    for command in ["pretrain", *data, tmp_path / "vit"], ["fit", *data, tmp_path / "run", "--vit", tmp_path / "vit"]:
        subprocess.run([sys.executable, "-c", script, *command], cwd=Path(__file__).parents[1], check=True)
    assert GeoViSTA.load(tmp_path / "run").steps == {"pretrain": 0, "joint": 2}
