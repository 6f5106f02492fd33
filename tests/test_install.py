"""The package works outside the checkout, installed as users do. Its requirements come from this environment."""

import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]

# Runs the installed command with no network, and without the modules that only developers have.
AS_A_USER = """
import runpy, sys

def no_network(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo"), arguments

sys.addaudithook(no_network)
sys.modules.update(dict.fromkeys({absent}))
import geovista
assert geovista.__file__.startswith({site!r}), geovista.__file__
runpy.run_path({site!r} + "/bin/geovista", run_name="__main__")
"""


def run(*command, cwd, **options):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(what, folder):
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", folder / "site"]
    run(sys.executable, "-m", "pip", "install", *options, what, cwd=folder)
    return folder / "site"


def files_of(package):
    paths = (path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(package): path.read_bytes() for path in paths}


def modules_not_required(site):
    "The importable names in this environment that a plain `pip install` would not have brought."
    required, waiting = set(), [(next(metadata.distributions(path=[str(site)])), "")]
    while waiting:
        distribution, extra = waiting.pop()
        if (key := (canonicalize_name(distribution.name), extra)) in required:
            continue
        required.add(key)
        for needed in map(Requirement, distribution.requires or []):
            if not needed.marker or needed.marker.evaluate({"extra": extra}):
                waiting += [(metadata.distribution(needed.name), extra) for extra in ("", *needed.extras)]
    owners = metadata.packages_distributions()
    return [name for name in owners if not any((canonicalize_name(owner), "") in required for owner in owners[name])]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    "A copy of what a build reads, so that none leaves anything in the checkout."
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "geovista", folder / "geovista", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "setup.py", "settings.ini", "MANIFEST.in", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, folder)
    return folder


def test_the_demo_runs_from_a_wheel(source, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, cwd=source)  # by way of an sdist
    (wheel,) = tmp_path.glob("geovista_mae-*.whl")
    with ZipFile(wheel) as archive:
        assert 0 < sum(item.file_size for item in archive.infolist() if "/sample/" in item.filename) <= 5_000_000
    site = install(wheel, tmp_path)
    assert files_of(site / "geovista") == files_of(source / "geovista")

    absent = modules_not_required(site)
    assert {"nbdev", "execnb", "pytest"} <= set(absent)
    script, environment = AS_A_USER.format(absent=absent, site=str(site)), os.environ | {"PYTHONPATH": str(site)}
    printed = run(sys.executable, "-c", script, "demo", "--minutes", "0.05", cwd=tmp_path, env=environment)
    assert all(baseline in printed for baseline in ("table", "raster", "concat"))

    vectors = pd.read_parquet(tmp_path / "geovista-demo/embeddings.parquet").set_index("FIPS")
    assert sorted(vectors.index) == sorted(pd.read_parquet(source / "geovista/sample/counties.parquet").FIPS)
    assert np.isfinite(vectors).all(axis=None) and not vectors.duplicated().any()
    report = (tmp_path / "geovista-demo/report.html").read_text(encoding="utf-8").lower()
    assert all(part in report for part in ("loss", "reconstruction", "attention", "embeddings"))


def test_a_git_url_installs_the_same_package(source, tmp_path):
    for command in ["init"], ["add", "--all"], ["commit", "--message", "Everything"]:
        run(*GIT, *command, cwd=source)
    site = install(f"git+{source.as_uri()}", tmp_path)
    assert files_of(site / "geovista") == files_of(source / "geovista")
    printed = run(site / "bin/geovista", "--version", cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})
    assert f"version = {printed}" in (source / "settings.ini").read_text()
