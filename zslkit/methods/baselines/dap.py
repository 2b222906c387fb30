"""DAP: predict each attribute, then find the class whose attributes those are.

Lampert, Nickisch and Harmeling, "Attribute-Based Classification for Zero-Shot Visual Object
Categorization", TPAMI 2014.

    score = Σ_m log p(a_m | x) - log p(a_m),    a_m present or absent

A class has an attribute if its value is above the seen classes' mean. The paper predicts each
with a kernel SVM and Platt scaling. Here it is least squares, and the probability comes from two
Gaussians of one variance on its output. Ties go to the class whose actual values fit better.
"""

import re

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from zslkit.errors import Unsupported
from zslkit.estimator.parameters import Positive
from zslkit.methods.baselines.shared.closed_form import DECADES, ClosedForm, Solve

EMBEDDING_COLUMN = re.compile(r"(sent|word2vec|w2v|glove)_\d+", re.IGNORECASE)


class DAP(ClosedForm):
    """Direct attribute prediction (Lampert et al., 2014). It needs attributes.

    A parameter left at None is chosen inside `fit`, on held-out seen classes.

    Parameters:
        penalty: The ridge penalty of the attribute classifiers.

    Attributes:
        weights_: The weights that give the logit of each attribute.
        biases_: The biases of those logits.
        prior_logits_: The logit of each attribute's frequency among the training rows.
    """

    penalty: Positive | None = None

    _grid = {"penalty": DECADES[1:]}

    def check_task(self, shots: bool, unlabeled: bool, columns: tuple[str, ...] = ()) -> None:
        super().check_task(shots, unlabeled)
        if any(EMBEDDING_COLUMN.fullmatch(str(column)) for column in columns):
            raise Unsupported(
                "DAP needs attributes, which a class has or lacks, and these descriptions are "
                'embeddings of sentences or words. Set embeddings to "att", if the data has them.'
            )

    def _solver(self, X: Tensor, y: Tensor, descriptions: Tensor) -> Solve:
        moments, has = self._moments(X, y, descriptions), (descriptions > 0).float()
        rows = has[y]
        prior = rows.mean(0).clamp(1e-6, 1 - 1e-6)
        useful = has.amax(0) > has.amin(0)  # otherwise nothing can be learned of it

        def solve(penalty: float) -> None:
            weights = moments.ridge(penalty) @ (has - prior)
            output = self._unit(X) @ weights
            present = (output * rows).mean(0) / prior
            absent = (output * (1 - rows)).mean(0) / (1 - prior)
            variance = (output - torch.lerp(absent, present, rows)).square().mean(0)
            slope = useful * (present - absent) / variance.clamp(min=1e-4 * prior * (1 - prior))
            self.weights_, self.prior_logits_ = weights * slope, prior.logit()
            self.biases_ = self.prior_logits_ - slope * (present + absent) / 2

        return solve

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        logits, has = self._unit(X) @ self.weights_ + self.biases_, (descriptions > 0).float()
        present = logsigmoid(logits) - logsigmoid(self.prior_logits_)
        absent = logsigmoid(-logits) - logsigmoid(-self.prior_logits_)
        # Classes with the same attributes would tie, and the order of the table would decide.
        tie_break = 1e-3 * logits @ descriptions.T
        return present @ has.T + absent @ (1 - has).T + tie_break
