"""The two papers as plain PyTorch modules, for a training loop of your own."""

from zslkit.models.detc import DETCModel
from zslkit.models.vzsl import VZSLModel

__all__ = ["DETCModel", "VZSLModel"]
