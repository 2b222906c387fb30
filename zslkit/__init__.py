"""Zero-shot learning with Gaussian classes: VZSL, DETC and an honest protocol to score them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from zslkit.version import VERSION

if TYPE_CHECKING:
    from zslkit import models as models
    from zslkit.comparison import compare as compare
    from zslkit.data.dataset import Dataset as Dataset
    from zslkit.data.folders import load as load
    from zslkit.errors import ZslkitError as ZslkitError
    from zslkit.errors import ZslkitWarning as ZslkitWarning
    from zslkit.estimator.base import Method as Method
    from zslkit.methods import baselines as baselines
    from zslkit.methods.detc import DETC as DETC
    from zslkit.methods.kernel_gaussian import KernelGaussian as KernelGaussian
    from zslkit.methods.registry import load_model as load_model
    from zslkit.methods.text_gaussian import TextGaussian as TextGaussian
    from zslkit.methods.vzsl import VZSL as VZSL
    from zslkit.own_data.classify import classify as classify
    from zslkit.own_data.classify import classify_text as classify_text
    from zslkit.own_data.predict import predict as predict
    from zslkit.protocol.records import load_results as load_results
    from zslkit.protocol.scoring import scorer as scorer
    from zslkit.running.planner import run as run
    from zslkit.study import Study as Study

__version__ = VERSION

# Imported on first use, so that `zslkit --help` does not wait for torch.
_HOMES = {
    "DETC": "methods.detc",
    "Dataset": "data.dataset",
    "KernelGaussian": "methods.kernel_gaussian",
    "Method": "estimator.base",
    "Study": "study",
    "TextGaussian": "methods.text_gaussian",
    "VZSL": "methods.vzsl",
    "ZslkitError": "errors",
    "ZslkitWarning": "errors",
    "classify": "own_data.classify",
    "classify_text": "own_data.classify",
    "compare": "comparison",
    "load": "data.folders",
    "load_model": "methods.registry",
    "load_results": "protocol.records",
    "predict": "own_data.predict",
    "run": "running.planner",
    "scorer": "protocol.scoring",
}
_PACKAGES = {"baselines": "methods.baselines", "models": "models"}
__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"zslkit.{_PACKAGES[name]}")
    if name not in _HOMES:
        raise AttributeError(f"module 'zslkit' has no attribute {name!r}")
    return getattr(import_module(f"zslkit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
