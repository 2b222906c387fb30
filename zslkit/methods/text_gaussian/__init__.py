"""The estimator is in `method`, its Gaussians in `model`, and its clusters in `pool`.

`evidence` says which rows it learns from, and `rejection` which rows match none of the names.
"""

from zslkit.methods.text_gaussian.method import TextGaussian as TextGaussian
