import os

# Under `pytest -n`, each worker has a core to itself. The commands and notebooks that it starts inherit this too.
if "PYTEST_XDIST_WORKER" in os.environ:
    for library in "OMP", "MKL", "OPENBLAS":
        os.environ[f"{library}_NUM_THREADS"] = "1"
