"""The estimator is in `method`, its equations in `model`, and its own tuning in `selection`."""

from zslkit.methods.kernel_gaussian.method import KernelGaussian as KernelGaussian
