"""Whether a row matches any of the names, where there are no labelled rows to compare it with.

The evidence is a row's best cosine. That of members is taken to be normal, with a mean and a
deviation that depend on the backbone.
"""

from torch import Tensor

# Measured on the validation set whose members match their names least. Others lose fewer.
# SigLIP 2's mean was not measured: it is the cosine at which that model gives the same logit.
MEMBER_COSINES = {
    "google/siglip-base-patch16-224": (0.090, 0.027),
    "google/siglip2-base-patch16-224": (0.125, 0.027),
}
FEWEST_ROWS = 10  # from which they are estimated for another backbone
DEVIATIONS_PER_MAD = 1.4826  # of a normal distribution


def member_cosines(backbone: str | None, best: Tensor) -> tuple[float, float] | None:
    """That mean and deviation. For another backbone, they come from the rows' `best` cosines.

    That takes most rows to be members. Medians keep the others from moving the estimate much.
    """
    if backbone in MEMBER_COSINES:
        return MEMBER_COSINES[backbone]
    if len(best) < FEWEST_ROWS:
        return None
    deviation = DEVIATIONS_PER_MAD * (best - best.median()).abs().median()
    return float(best.median()), max(float(deviation), 1e-6)
