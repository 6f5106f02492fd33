import os

import pytest

# Under `pytest -n`, each worker has a core to itself. The commands and notebooks that it starts inherit this too.
if "PYTEST_XDIST_WORKER" in os.environ:
    for library in "OMP", "MKL", "OPENBLAS":
        os.environ[f"{library}_NUM_THREADS"] = "1"


@pytest.fixture(scope="module")
def browser():
    from benchmarks.browsing import BROWSER, open_browser

    if BROWSER is None:
        pytest.skip("needs Chromium on the PATH")
    with open_browser() as browser:
        yield browser


@pytest.fixture(scope="session")
def mapped():
    """One tiny model for every test of maps and figures."""
    from mapped_study import make_study

    return make_study()


@pytest.fixture(scope="session")
def ringed(mapped):
    from mapped_study import make_ringed_study

    return make_ringed_study(mapped.scene)
