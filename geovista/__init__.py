"""GeoViSTA: one embedding per polygon, learned from a raster and a table over the same ground."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import GeoViSTA as GeoViSTA
    from .api import pretrain as pretrain
    from .data.scene import Scene as Scene
    from .evaluation.compare import compare as compare
    from .answers.downscaling import downscale as downscale
    from .answers.pca import pca as pca
    from .evaluation.probe import predict as predict
    from .evaluation.probe import probe as probe
    from .answers.similar import similar as similar
    from .maps.explorer import explore as explore
    from .sources.sample import load_sample as load_sample

# Imported on first use, so that `import geovista` needs neither torch nor a GIS library.
_HOMES = {
    "GeoViSTA": "api",
    "pretrain": "api",
    "Scene": "data.scene",
    "compare": "evaluation.compare",
    "downscale": "answers.downscaling",
    "pca": "answers.pca",
    "predict": "evaluation.probe",
    "probe": "evaluation.probe",
    "similar": "answers.similar",
    "explore": "maps.explorer",
    "load_sample": "sources.sample",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("geovista-mae")
    if name not in _HOMES:
        raise AttributeError(f"module 'geovista' has no attribute {name!r}")
    return getattr(import_module(f"geovista.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
