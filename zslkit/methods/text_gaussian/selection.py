"""How far descriptions predict where a class lies, judged on seen classes that are held out."""

from torch import Tensor

from zslkit.estimator import holdout
from zslkit.maths.metrics import mean_class_accuracy
from zslkit.methods.text_gaussian import model
from zslkit.methods.text_gaussian.model import Classes, Labelled, Parameters

FACTORS = (0.35, 0.7, 0.18, 1.4, 0.07)  # of equally accurate ones, the first is taken


def zero_shot_factor(
    X: Tensor, y: Tensor, classes: Classes, scale: float, chosen: Parameters
) -> float:
    """The factor on the weight of the Gaussians that is best for classes with no rows.

    It is low where names say little of looks, as with the trade names of flowers.
    """
    folds, accuracy = holdout.folds(y, len(classes.text)), dict.fromkeys(FACTORS, 0.0)
    for held, held_rows, labels in folds if len(folds) > 1 else []:
        kept, new = (Classes(*(part[mask] for part in classes)) for mask in (~held, held))
        labelled = Labelled(X[~held_rows], labels[~held_rows], len(kept.text), novel=0)
        gaussians, _ = labelled.gaussians(kept, chosen)
        rows, true = X[held_rows], labels[held_rows].cpu().numpy()
        plain = scale * rows @ new.text.T
        whitened = model.whitened(gaussians.prior.whitening, rows)
        distances = model.squared_distances(whitened, gaussians.prior.predict(new))
        for factor in FACTORS:
            predicted = (plain - factor * chosen.weight * distances).argmax(1).cpu().numpy()
            accuracy[factor] += mean_class_accuracy(predicted == true, true)
    return max(FACTORS, key=accuracy.__getitem__)
