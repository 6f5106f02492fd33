"""Keep the benchmarks' figures in results/, each with the machine that gave it. nbs/speed.ipynb shows them."""

import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

RESULTS = Path(__file__).with_name("results")


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    names = re.findall(r"model name\s*: (.*)", text) or [platform.machine()]
    has = [flag for flag in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if flag in text.split()]
    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return ", ".join([f"{n_cores} cores of {names[0]}", *has[-1:], f"torch {version('torch')}"])


def report(name: str, results: dict[str, dict], is_recorded: bool = True) -> None:
    "Print `results` and, if `is_recorded`, let them replace those of the same keys in results/NAME.json."
    rows = {
        key: {field: round(value, 3) if isinstance(value, float) else value for field, value in row.items()}
        for key, row in results.items()
    }
    print(json.dumps(rows), flush=True)
    if is_recorded:
        path = RESULTS / f"{name}.json"
        kept = json.loads(path.read_text()) if path.exists() else {}
        kept |= {key: row | {"machine": machine()} for key, row in rows.items()}
        path.write_text(json.dumps(kept, indent=1) + "\n")
