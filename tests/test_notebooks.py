"""Every notebook is a test: its assertions run here."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nbdev.test
import pytest
import yaml
from fastcore.nbio import mk_cell, new_nb, read_nb, write_nb
from nbdev.config import get_config

NBS = Path(__file__).parents[1] / "nbs"
NOTEBOOKS = sorted(path for path in NBS.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)

# Each notebook gets a new process, forked from one that has done the imports: they take longer than most notebooks.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["nbdev.test", "torch._dynamo", "matplotlib.pyplot", "geopandas", "rasterio", "sklearn.ensemble", "folium"]
)


def passes(notebook):
    skipped = get_config(NBS).tst_flags.split()
    with ProcessPoolExecutor(1, FORKS) as process:
        return process.submit(nbdev.test.test_nb, notebook, skipped, basepath=NBS.parent).result()[0]


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: str(path.relative_to(NBS)))
def test_notebook(notebook):
    assert passes(notebook), "the failing cell is in the captured stderr"


def test_a_failing_cell_is_noticed(tmp_path):
    write_nb(new_nb([mk_cell("assert 1 + 1 == 3")]), tmp_path / "wrong.ipynb")
    assert not passes(tmp_path / "wrong.ipynb")


def test_quarto_can_read_every_alt_text():
    """The site's build takes minutes to find this out. Text with a colon in it must be quoted."""
    sources = (cell.source for notebook in NOTEBOOKS for cell in read_nb(notebook).cells)
    lines = re.findall(r"(?m)^#\| (fig-alt:.*)", "\n".join(sources))
    assert lines and all(isinstance(yaml.safe_load(line)["fig-alt"], str) for line in lines)
