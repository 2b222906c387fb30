"""The estimator is in `method`, its Gaussians in `model`, and its EM in `pool`."""

from zslkit.methods.text_gaussian.method import TextGaussian as TextGaussian
