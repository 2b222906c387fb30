"""Whether a row matches any of the names. The evidence is its best cosine."""

import numpy as np
from scipy.stats import norm, rankdata

# The mean and the deviation of a member's best cosine, on the validation set whose members match
# their names least. Others lose fewer. SigLIP 2's mean was not measured: it is the cosine at which
# that model gives the same logit.
MEMBER_COSINES = {
    "google/siglip-base-patch16-224": (0.090, 0.027),
    "google/siglip2-base-patch16-224": (0.125, 0.027),
}


def membership(best: np.ndarray, member_cosines: tuple[float, float] | None) -> np.ndarray:
    """For each row, the share of members that have a lower cosine than its `best`.

    With a sentence model, that of members varies tenfold between datasets, so no limit can be
    kept. The rows at hand then stand in for the members. Outsiders among them have low cosines,
    and so make the share too high, never too low.
    """
    if member_cosines is None:
        return rankdata(best, method="max") / (len(best) + 1)
    return norm.cdf(best, *member_cosines)
