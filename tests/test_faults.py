"""Real processes that are killed, run out of disk, or meet a loss that is not finite."""

import resource
import signal

import pytest
from torch.testing import assert_close

from benchmarks.kills import soak, steps_done
from geovista import GeoViSTA
from geovista.data.toy import toy_scene
from geovista.training import fitting

SCENE = toy_scene(100, 48)


def test_killed_and_interrupted_runs_resume_to_the_same_weights(tmp_path):
    reached = soak(tmp_path, n_kills=3)
    assert reached[0] < 40 <= reached[-1] < 100  # in both stages


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    "A limit on the size of files stands in for the disk: writes fail half way, as they do when it is full."
    write_state, limits = fitting.write_state, resource.getrlimit(resource.RLIMIT_FSIZE)

    def write_until_full(run, folder):
        if len(run.progress["joint"].losses) == 7:
            resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
        try:
            write_state(run, folder)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    with monkeypatch.context() as patch, pytest.raises(OSError, match="too large"):
        patch.setattr(fitting, "write_state", write_until_full)
        GeoViSTA("tiny", checkpoint_seconds=0).fit(SCENE, out=tmp_path / "run", holdout="p00", progress=False)
    assert steps_done(tmp_path / "run") == 10 + 6
    assert not list((tmp_path / "run").glob(".*"))
    resumed = GeoViSTA().fit(SCENE, out=tmp_path / "run", resume=True, progress=False)
    unbroken = GeoViSTA("tiny").fit(SCENE, holdout="p00", progress=False)
    assert_close(resumed.run.network.state_dict(), unbroken.run.network.state_dict(), atol=0, rtol=0)
    assert resumed.history.equals(unbroken.history)


def test_a_run_that_blows_up_stops_and_keeps_finite_weights(tmp_path):
    with pytest.raises(FloatingPointError, match=r"joint loss .* not finite at step \d+") as error:
        GeoViSTA("tiny", learning_rate=1e9).fit(SCENE, out=tmp_path / "run", progress=False)
    kept = GeoViSTA.load(tmp_path / "run", unfinished=True)
    assert f"step {len(kept.run.progress['joint'].losses) + 1}." in str(error.value)
    assert all(weights.isfinite().all() for weights in kept.run.network.parameters())
