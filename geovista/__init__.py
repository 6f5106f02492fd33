"""GeoViSTA: one embedding per polygon, learned from a raster and a table over the same ground."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import GeoViSTA as GeoViSTA
    from .data.scene import Scene as Scene
    from .sources.sample import load_sample as load_sample

# Imported on first use, so that `import geovista` needs neither torch nor a GIS library.
_HOMES = {
    "GeoViSTA": "api",
    "Scene": "data.scene",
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
