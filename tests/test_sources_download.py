"""Whole files, from a server on this machine that fails in chosen ways."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sources_stand_ins import impatient, serve
from urllib3 import HTTPResponse

from geovista.sources.download import Downloader

CONTENT = np.random.default_rng(0).bytes(2**19)


@pytest.fixture
def server(tmp_path):
    (tmp_path / "file.bin").write_bytes(CONTENT)
    with serve(tmp_path) as server:
        server.fetch = lambda read=Path.read_bytes, name="file.bin", **options: impatient(
            tmp_path / "cache", **options
        ).fetch(f"{server.url}/{name}", read)
        yield server


def test_any_run_of_passing_faults_gives_the_exact_file(server, tmp_path):
    rng, faults = np.random.default_rng(1), [503, 429, 500, 0.0, 0.3, 0.6, 0.999, "ignores Range"]
    for trial in range(15):
        server.faults["file.bin"] = [faults[n] for n in rng.integers(len(faults), size=5)]
        assert impatient(tmp_path / str(trial)).fetch(f"{server.url}/file.bin", Path.read_bytes) == CONTENT


def test_a_later_run_asks_only_for_the_rest(server):
    server.faults["file.bin"] = ["cut"]
    with pytest.raises(ConnectionError, match="Run again to carry on"):
        server.fetch(attempts=1)
    assert server.fetch() == server.fetch() == CONTENT
    assert [sent for _, sent in server.log] == [2**18, 2**18]


def test_a_cut_is_noticed_where_urllib3_does_not(server, monkeypatch):
    "Before version 2, urllib3 left `enforce_content_length` off."
    create = HTTPResponse.__init__

    def lenient(self, *arguments, **options):
        create(self, *arguments, **options | {"enforce_content_length": False})

    monkeypatch.setattr(HTTPResponse, "__init__", lenient)
    server.faults["file.bin"] = ["cut", "cut"]
    assert server.fetch() == CONTENT and len(server.log) == 3


def test_a_refusal_is_not_taken_for_a_move(server):
    server.faults["file.bin"] = [403]
    with pytest.raises(PermissionError, match="Download the file in a browser") as error:
        server.fetch()
    assert "moved" not in str(error.value)


@pytest.mark.parametrize("then", [None, "ignores If-Range"])
def test_two_versions_are_never_joined(server, then):
    server.faults["file.bin"] = ["cut", then]
    with pytest.raises(ConnectionError):
        server.fetch(attempts=1)
    (server.folder / "file.bin").write_bytes(CONTENT[::-1])
    assert server.fetch() == CONTENT[::-1]


def test_a_stop_just_before_the_rename_is_mended(server):
    path = server.fetch(lambda path: path)
    path.rename(f"{path}.partial")
    assert server.fetch() == CONTENT


def test_a_file_of_unknown_length_is_refused(server):
    server.faults["file.bin"] = ["no length"]
    with pytest.raises(OSError, match="does not say where the file ends"):
        server.fetch()
    assert server.fetch() == CONTENT


@pytest.mark.parametrize(
    ("status", "error", "n_requests"),
    [(404, FileNotFoundError, 1), (403, PermissionError, 1), (503, ConnectionError, 6)],
)
def test_only_passing_faults_are_tried_again(server, status, error, n_requests):
    server.faults["file.bin"] = [status] * 9
    with pytest.raises(error, match=f"file.bin answered HTTP {status}"):
        server.fetch()
    assert len(server.log) == n_requests


def test_two_runs_share_one_download(server):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: server.fetch(), range(4))) == [CONTENT] * 4
    assert len(server.log) == 1


def test_a_file_on_disk_is_never_deleted(server):
    with pytest.raises(UnicodeError):
        impatient(server.folder / "cache").fetch(str(server.folder / "file.bin"), lambda path: path.read_text("utf-8"))
    assert (server.folder / "file.bin").read_bytes() == CONTENT


def test_progress_is_shown_and_the_cache_can_be_moved(server, monkeypatch, capsys):
    monkeypatch.setenv("GEOVISTA_CACHE", str(server.folder / "elsewhere"))
    assert Downloader().fetch(f"{server.url}/file.bin", lambda path: path).is_relative_to(server.folder / "elsewhere")
    assert "/524k" in capsys.readouterr().err
