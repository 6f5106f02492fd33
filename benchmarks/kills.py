"""Kill a run at random moments and resume it, until it ends: `python benchmarks/kills.py [--kills 20]`.

The run checkpoints after every step, so many kills land in the middle of a write. Its weights must be those of an
unbroken run, byte for byte.
"""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from safetensors.numpy import load_file

from geovista.data.toy import toy_scene
from geovista.training.runs import CHECKPOINT, WEIGHTS, read_run


def start(folder: Path, name: str, steps: int, *options: str) -> subprocess.Popen:
    command = [sys.executable, "-m", "geovista", "fit", "--scene", folder / "scene", "--preset", "tiny"]
    command += ["--steps", str(steps), "--set", "pretrain_share=0.4", "--out", folder / name, *options]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, preexec_fn=heed_ctrl_c)


def steps_done(run: Path) -> int:
    return sum(len(progress.losses) for progress in read_run(run, unfinished=True).progress.values())


def soak(folder: Path, n_kills: int, seed: int = 0) -> list[int]:
    "The steps that the checkpoint held after each kill."
    rng, run, steps, reached = random.Random(seed), folder / "killed", 40 + 20 * n_kills, []
    toy_scene(100, 48).save(folder / "scene")
    assert start(folder, "unbroken", steps).wait() == 0
    for kill in range(n_kills):
        process, target = start(folder, "killed", steps, "--resume", "--set", "checkpoint_seconds=0"), 20 * kill
        seen = (run / CHECKPOINT).stat().st_mtime_ns if kill else 0
        while (
            not (run / CHECKPOINT).exists() or (run / CHECKPOINT).stat().st_mtime_ns == seen or steps_done(run) < target
        ):
            assert process.poll() is None, "the run ended before it could be killed"
            time.sleep(0.02)
        time.sleep(rng.uniform(0, 0.1))
        process.send_signal(signal.SIGINT if kill % 3 == 2 else signal.SIGKILL)
        assert process.wait() != 0
        reached.append(steps_done(run))
    assert start(folder, "killed", steps, "--resume").wait() == 0
    ours, theirs = (load_file(folder / name / WEIGHTS) for name in ("killed", "unbroken"))
    assert ours.keys() == theirs.keys() and all(ours[name].tobytes() == theirs[name].tobytes() for name in ours)
    return reached


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=20)
    with tempfile.TemporaryDirectory() as name:
        print("Equal weights after kills at steps", soak(Path(name), parser.parse_args().kills))
