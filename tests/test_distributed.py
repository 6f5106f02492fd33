"""Two CPU processes under torchrun against one process."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from torch.testing import assert_close

from geovista import GeoViSTA
from geovista.data.toy import toy_scene
from geovista.training import fitting

SCENE = toy_scene(100, 48)
SETTINGS = {"batch_size": 37, "pretrain_batch_size": 7, "pretrain_steps": 4, "joint_steps": 4}  # uneven shares


def torchrun(line, folder, program=("-m", "geovista")):
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    command = [sys.executable, *launch, *program, *line.split()]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def alone():
    return GeoViSTA("tiny", **SETTINGS).fit(SCENE, progress=False)


def assert_same_training(model, alone):
    for stage, progress in alone.run.progress.items():
        np.testing.assert_allclose(model.run.progress[stage].losses, progress.losses, rtol=1e-4)
    for (name, ours), theirs in zip(model.run.network.named_parameters(), alone.run.network.parameters(), strict=True):
        if not name.endswith(("qkv.linear.bias", "kv.linear.bias")):  # a key's bias has no gradient but rounding noise
            assert_close(ours, theirs, atol=2e-4, rtol=0, msg=lambda text, name=name: f"{name}: {text}")


def test_two_processes_train_and_embed_as_one_does(tmp_path, alone):
    SCENE.save(tmp_path / "scene")
    changes = " ".join(f"{name}={value}" for name, value in SETTINGS.items())
    said = torchrun(f"fit --scene scene --preset tiny --set {changes} micro_batch=3 device=cpu --out run", tmp_path)
    assert said.count("joint: 4 steps") == 1
    assert {path.name for path in (tmp_path / "run").iterdir()} == {
        "run.json",
        "scene",
        "split.npz",
        "weights.safetensors",
    }
    assert_same_training(model := GeoViSTA.load(tmp_path / "run"), alone)
    torchrun("embed run --out vectors.parquet --set micro_batch=3 device=cpu", tmp_path)
    shared = pd.read_parquet(tmp_path / "vectors.parquet").set_index("id")
    np.testing.assert_allclose(shared, model.transform(SCENE), atol=1e-4)


def test_two_processes_train_the_default_as_one_does(tmp_path):
    settings = {"table_width": 16, "image_width": 8, "embedding_width": 16, "batch_size": 200, "device": "cpu"}
    SCENE.save(tmp_path / "scene")
    changes = " ".join(f"{name}={value}" for name, value in settings.items())
    torchrun(f"fit --scene scene --steps 3 --set {changes} --out run", tmp_path)
    assert_same_training(GeoViSTA.load(tmp_path / "run"), GeoViSTA(**settings).fit(SCENE, steps=3, progress=False))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_group_s_threads_end_before_python_does(tmp_path):
    "One that outlives it aborts the process now and then, and a finished job reports a failure."
    (tmp_path / "job.py").write_text("""
import atexit, pathlib
from geovista import GeoViSTA
from geovista.data.toy import toy_scene

def count():
    n = sum("gloo" in path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm"))
    print(f"threads {n};")

atexit.register(count)  # runs after any that are registered later
GeoViSTA("tiny", device="cpu").fit(toy_scene(), steps=2, progress=False)
count()
""")
    counts = [int(count) for count in re.findall(r"threads (\d+)", torchrun("", tmp_path, ["job.py"]))]
    assert sorted(map(bool, counts)) == [False, False, True, True]


def test_two_processes_resume_a_checkpoint(tmp_path, alone, monkeypatch):
    write_state = fitting.write_state

    def write_then_stop(run, folder):
        write_state(run, folder)
        if len(run.progress["pretrain"].losses) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(fitting, "write_state", write_then_stop)
    with pytest.raises(KeyboardInterrupt):
        GeoViSTA("tiny", **SETTINGS, checkpoint_seconds=0).fit(SCENE, out=tmp_path / "run", keep_scene=True)
    torchrun("fit --out run --resume --set checkpoint_seconds=0 device=cpu", tmp_path)
    assert_same_training(GeoViSTA.load(tmp_path / "run"), alone)


def test_processes_whose_clocks_differ_save_together(tmp_path, alone):
    (tmp_path / "job.py").write_text(f"""
import functools, itertools, os
from geovista import GeoViSTA
from geovista.data.toy import toy_scene
from geovista.training import fitting

ticks = itertools.count(step=1000 * int(os.environ["RANK"]))  # one clock stands still, and the other races
fitting.Checkpoints = functools.partial(fitting.Checkpoints, clock=lambda: next(ticks))
GeoViSTA("tiny", device="cpu", **{SETTINGS}).fit(toy_scene(100, 48), out="run", overwrite=True, progress=False)
""")
    GeoViSTA("tiny").fit(SCENE, steps=0, out=tmp_path / "run")
    torchrun("", tmp_path, ["job.py"])
    assert_same_training(GeoViSTA.load(tmp_path / "run"), alone)
