"""The methods that the papers compare themselves with, one to a file."""

from zslkit.methods.baselines.svm import SVM

__all__ = ["SVM"]
