"""GeoViSTA: one embedding per polygon, learned from a raster and a table over the same ground."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .answers.change import change as change
    from .answers.downscaling import downscale as downscale
    from .answers.explaining import explain as explain
    from .answers.regions import regions as regions
    from .answers.pca import pca as pca
    from .answers.predicting import predict as predict
    from .answers.predictor import Predictor as Predictor
    from .answers.similar import similar as similar
    from .api import GeoViSTA as GeoViSTA
    from .api import pretrain as pretrain
    from .data.export import write_table as write_table
    from .data.read import read_scene as read_scene
    from .data.scene import Scene as Scene
    from .data.windows import WindowFinder as WindowFinder
    from .evaluation.ablation import ablate as ablate
    from .evaluation.ablation import judge as judge
    from .evaluation.ablation import plot_ablation as plot_ablation
    from .evaluation.compare import compare as compare
    from .evaluation.compare import plot_scores as plot_scores
    from .evaluation.imputing import imputation_table as imputation_table
    from .evaluation.locality import plot_locality as plot_locality
    from .evaluation.outcomes import join_outcomes as join_outcomes
    from .evaluation.probe import make_task as make_task
    from .evaluation.probe import probe as probe
    from .evaluation.scores import MEAN as MEAN
    from .evaluation.scores import score_table as score_table
    from .evaluation.wording import format_scores as format_scores
    from .maps.explorer import explore as explore
    from .maps.figures import plot_losses as plot_losses
    from .maps.report import write_report as write_report
    from .model.cross import CrossAttention as CrossAttention
    from .model.settings import Settings as Settings
    from .model.settings import settings_for as settings_for
    from .model.tabt import TabT as TabT
    from .model.vit import ViT as ViT
    from .sources.sample import SAMPLE as SAMPLE
    from .sources.sample import load_sample as load_sample
    from .sources.wonder import read_wonder as read_wonder

# Imported on first use, so that `import geovista` needs neither torch nor a GIS library.
_HOMES = {
    "downscale": "answers.downscaling",
    "regions": "answers.regions",
    "explain": "answers.explaining",
    "change": "answers.change",
    "pca": "answers.pca",
    "predict": "answers.predicting",
    "Predictor": "answers.predictor",
    "similar": "answers.similar",
    "GeoViSTA": "api",
    "pretrain": "api",
    "write_table": "data.export",
    "read_scene": "data.read",
    "Scene": "data.scene",
    "WindowFinder": "data.windows",
    "ablate": "evaluation.ablation",
    "judge": "evaluation.ablation",
    "plot_ablation": "evaluation.ablation",
    "compare": "evaluation.compare",
    "plot_scores": "evaluation.compare",
    "imputation_table": "evaluation.imputing",
    "plot_locality": "evaluation.locality",
    "join_outcomes": "evaluation.outcomes",
    "make_task": "evaluation.probe",
    "probe": "evaluation.probe",
    "MEAN": "evaluation.scores",
    "score_table": "evaluation.scores",
    "format_scores": "evaluation.wording",
    "explore": "maps.explorer",
    "plot_losses": "maps.figures",
    "write_report": "maps.report",
    "CrossAttention": "model.cross",
    "Settings": "model.settings",
    "settings_for": "model.settings",
    "TabT": "model.tabt",
    "ViT": "model.vit",
    "SAMPLE": "sources.sample",
    "load_sample": "sources.sample",
    "read_wonder": "sources.wonder",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("geovista-mae")
    if name not in _HOMES:
        raise AttributeError(f"module 'geovista' has no attribute {name!r}")
    return getattr(import_module(f"geovista.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
