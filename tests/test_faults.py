"""Real processes that are killed, run out of disk, or meet a loss that is not finite."""

import resource
import signal
import subprocess
import sys
from subprocess import PIPE

import pytest
from torch.testing import assert_close

from benchmarks.kills import soak, steps_done
from geovista import GeoViSTA, Scene
from geovista.cli import main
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


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def interrupt_fit(monkeypatch, *arguments, at="write_state"):
    "Run `geovista fit`, and press Ctrl-C at the first call of `at`."

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(fitting, at, stop)
        assert main(["fit", *arguments]) == 130


@pytest.mark.parametrize("at", ["write_state", "publish"])
def test_overwriting_keeps_the_users_files_and_the_old_model_until_the_new_is_whole(tmp_path, monkeypatch, at):
    monkeypatch.chdir(tmp_path)
    run, other = tmp_path / "run", toy_scene(60, 32, seed=1)
    other.save("other")
    old = GeoViSTA("tiny").fit(SCENE, steps=2, out=run, keep_scene=True, progress=False)
    for name in "notes.txt", "scene/mine.npy":
        (run / name).write_text("mine")
    before = contents(run)
    options = ["--scene", "other", "--preset", "tiny", "--steps", "4", "--seed", "3"]
    interrupt_fit(monkeypatch, *options, "--out", "run", "--overwrite", at=at)
    assert contents(run).items() >= before.items()
    assert GeoViSTA.load(run).transform(SCENE).equals(old.transform(SCENE))
    assert GeoViSTA.load(run, unfinished=True).seed == 3

    assert main(["fit", "--out", "run", "--resume"]) == 0
    unbroken = GeoViSTA("tiny", seed=3).fit(other, steps=4, progress=False)
    assert GeoViSTA.load(run).transform(Scene.load(run / "scene")).equals(unbroken.transform(other))
    assert contents(run).keys() == before.keys() and not list(run.glob(".*"))
    assert (run / "notes.txt").read_text() == (run / "scene/mine.npy").read_text() == "mine"


def test_a_runs_scene_stays_untouched_while_it_is_the_models_own(tmp_path):
    "It may be mapped into memory, and Windows then refuses to move it."
    GeoViSTA("tiny").fit(SCENE, steps=0, out=tmp_path, keep_scene=True)
    mapped, inode = Scene.load(tmp_path / "scene"), (tmp_path / "scene/pixels.npy").stat().st_ino
    for keep_scene in False, True:
        model = GeoViSTA("tiny").fit(mapped, steps=0, out=tmp_path, overwrite=True, keep_scene=keep_scene)
        model.save(tmp_path, overwrite=True)
        assert (tmp_path / "scene/pixels.npy").stat().st_ino == inode
    GeoViSTA("tiny").fit(toy_scene(), steps=0).save(tmp_path, overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == {"run.json", "weights.safetensors"}


@pytest.mark.parametrize("manifest", ['{"km": 42}', '{"format_version": 1, "km": 42}', "[]", "not JSON"])
@pytest.mark.parametrize("option", ["overwrite", "resume"])
def test_another_programs_folder_is_left_alone(tmp_path, manifest, option):
    (tmp_path / "run.json").write_text(manifest)
    with pytest.raises(FileExistsError, match="is not a geovista run"):
        GeoViSTA("tiny").fit(SCENE, steps=0, out=tmp_path, **{option: True})
    assert [path.read_text() for path in tmp_path.iterdir()] == [manifest]


def test_a_second_writer_is_refused_until_the_first_is_killed(tmp_path):
    script = """
import sys, pathlib, geovista.storage
with geovista.storage.locked_folder(pathlib.Path(sys.argv[1]), "run", False):
    input("locked\\n")
"""
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], stdin=PIPE, stdout=PIPE, text=True) as first:
        assert first.stdout.readline() == "locked\n"
        with pytest.raises(BlockingIOError, match="Another process is writing"):
            GeoViSTA("tiny").fit(SCENE, steps=0, out=tmp_path)
        first.kill()
    GeoViSTA("tiny").fit(SCENE, steps=0, out=tmp_path)
    assert not list(tmp_path.glob(".*"))


def test_the_folder_is_locked_while_training(tmp_path, monkeypatch):
    other, write_state = GeoViSTA("tiny").fit(SCENE, steps=0), fitting.write_state

    def intrude(run, folder):
        with pytest.raises(BlockingIOError):
            other.save(tmp_path, overwrite=True)
        write_state(run, folder)

    monkeypatch.setattr(fitting, "write_state", intrude)
    GeoViSTA("tiny").fit(SCENE, steps=2, out=tmp_path, holdout="p00", progress=False)
    assert len(GeoViSTA.load(tmp_path).held_out_ids) == 10


def test_a_large_raster_opens_unread_and_its_damage_is_found_at_first_use(tmp_path, monkeypatch):
    monkeypatch.setattr("geovista.data.scene.CHECKED_AT_ONCE_BYTES", 0)
    model = GeoViSTA("tiny").fit(SCENE, steps=0)
    SCENE.save(tmp_path / "scene")
    assert model.transform(Scene.load(tmp_path / "scene")).equals(model.transform(SCENE))
    with (tmp_path / "scene/pixels.npy").open("rb+") as file:
        file.seek(1000)
        file.write(bytes(64))
    damaged = Scene.load(tmp_path / "scene")
    for use in model.transform, GeoViSTA("tiny").fit, lambda scene: scene.save(tmp_path / "copy"):
        with pytest.raises(ValueError, match=r"pixels\.npy is damaged"):
            use(damaged)


@pytest.mark.parametrize("keep_scene", [False, True])
def test_overwriting_a_run_leaves_a_scene_that_it_only_links_to(tmp_path, keep_scene):
    SCENE.save(tmp_path / "shared")
    before = contents(tmp_path / "shared")
    GeoViSTA("tiny").fit(SCENE, steps=0, out=tmp_path / "run")
    (tmp_path / "run/scene").symlink_to(tmp_path / "shared")
    GeoViSTA("tiny").fit(toy_scene(), steps=0, out=tmp_path / "run", overwrite=True, keep_scene=keep_scene)
    assert contents(tmp_path / "shared") == before and (tmp_path / "run/scene").exists() == keep_scene
