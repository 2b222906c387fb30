"""This kit's own method for a shared space: class Gaussians on top of the plain model's score.

    score(x, c) = scale × cos(x, text_c) + weight × (|z|² - |z - μ_c|²) + bias_c,    z = x, whitened

It follows GDA (Wang et al., "A Hard-to-Beat Baseline for Training-free CLIP-based Adaptation",
2024) and TransCLIP (Zanella, Gérin and Ben Ayed, "Boosting Vision-Language Models with
Transduction", 2024). Ours are the prior on the means, through which seen classes, attributes, shots
and unlabelled rows all enter one model, and the checks that keep an uneven pool from doing harm.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslkit.estimator import inputs
from zslkit.estimator.inputs import Candidates, Novel, Scorer
from zslkit.estimator.parameters import Count, Positive, Weight, estimator
from zslkit.methods.shared_space import SharedSpace
from zslkit.methods.text_gaussian import model, pool, selection
from zslkit.methods.text_gaussian.model import Classes, Labelled, Parameters, Prior

DOUBLES_AT, POOL_DOUBLES_AT = 18.0, 11.0  # the weight at which the scores are twice too sharp


@estimator
class TextGaussian(SharedSpace):
    """Class Gaussians on a vision-language model, for every setting (this kit's own).

    It learns from whatever there is. With no rows at all, it is the plain model.

    Parameters:
        weight: Of the Gaussians beside the plain score. Many shots raise it.
        zero_shot_factor: Multiplies `weight` if no novel class has rows. None chooses it inside
            `fit`, on held-out seen classes.
        prior_rows: A predicted mean counts as this many rows.
        width: Of the RBF kernel, as a multiple of the mean squared distance between descriptions.
        ridge: The penalty of the regression from descriptions to class means.
        attribute_weight: How much more the attributes count in that kernel than the text.
        pool_weight: The most that an unlabelled row counts, where a labelled one counts 1.
        em_steps: Steps of EM on unlabelled rows.

    Attributes:
        zero_shot_factor_: The value that was chosen or given.
        weight_: The factor on the squared distances. It is 0 with nothing to learn from.
        attribute_scale_: The factor on the attributes in the kernel.
        prior_: The whitening, and the map from a description to its predicted mean.
        known_descriptions_: The descriptions of the seen classes, and then of any novel ones.
        means_: The whitened means of those classes.
        biases_: What their sizes in the pool add to their scores.
    """

    weight: Weight = 20.0
    zero_shot_factor: Positive | None = None
    prior_rows: Positive = 1.2
    width: Positive = 2.0
    ridge: Positive = 0.25
    attribute_weight: Weight = 8.0
    pool_weight: Positive = 1.0
    em_steps: Count = 8
    calibrate: bool = True

    search_space = {"width": (1.0, 16.0), "ridge": (0.03, 3.0)}
    later_parameters = ("pool_weight", "em_steps")
    takes_seen_unlabeled = False

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        adapts = shots > 0 or "transductive" in setting
        return self.search_space | (
            {"weight": (2.0, 100.0), "prior_rows": (0.3, 10.0)} if adapts else {}
        )

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        super()._fit(X, y, descriptions)
        inputs.refuse_wide(X, self.display_name)
        self.weight_, self.prior_, self.zero_shot_factor_ = 0.0, dict[str, Any](), 1.0
        if len(X):
            self._learn(X, y, descriptions, 0, X[:0])
            self.zero_shot_factor_ = self.zero_shot_factor or selection.zero_shot_factor(
                normalize(X), y, self._classes(descriptions), self.scale_, self._parameters()
            )
            self.weight_ *= self.zero_shot_factor_

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        """Everything is fitted again, since the novel classes inform one another's priors."""
        self._learn_scale(X, y, descriptions, novel)
        X, y = torch.cat([X, novel.X]), torch.cat([y, novel.y + len(descriptions)])
        known = torch.cat([descriptions, novel.descriptions])
        self._learn(X, y, known, len(novel.descriptions), novel.unlabeled)

    def _learn(self, X: Tensor, y: Tensor, known: Tensor, novel: int, unlabeled: Tensor) -> None:
        """The last `novel` of the `known` descriptions are those of novel classes."""
        chosen = self._parameters()
        self.attribute_scale_ = model.attribute_scale(known, X.shape[1], self.attribute_weight)
        classes, labelled = self._classes(known), Labelled(normalize(X), y, len(known), novel)
        if len(unlabeled):
            rows = normalize(unlabeled, out=unlabeled)
            gaussians = pool.adapt(labelled, rows, classes, self.scale_, chosen)
        else:
            gaussians = labelled.gaussians(classes, chosen)
        self.prior_, self.known_descriptions_ = gaussians.prior.state(), known
        _, self.means_, self.biases_, self.weight_ = gaussians

    def _scorer(self, candidates: Candidates) -> Scorer:
        if not self.prior_:
            return super()._scorer(candidates)
        prior, labels = Prior.of(self.prior_), self.seen_labels_ + self.novel_labels_
        rows = inputs.matches(
            candidates.labels, candidates.descriptions, labels, self.known_descriptions_
        )
        means = prior.predict(self._classes(candidates.descriptions))
        means[rows >= 0] = self.means_[rows[rows >= 0]]
        biases = self.biases_[rows].where(rows >= 0, 0)

        def score(X: Tensor) -> Tensor:
            distances = model.squared_distances(
                model.whitened(prior.whitening, normalize(X)), means
            )
            return (
                self._scores(X, candidates.descriptions) + self.weight_ * (1 - distances) + biases
            )

        return score

    def softmax_temperature(self) -> float:
        """With no seen class to calibrate on, it is what suited validation classes."""
        pooled = bool(self.prior_ and self.biases_.any())
        return self.temperature_ or 1 + self.weight_ / (POOL_DOUBLES_AT if pooled else DOUBLES_AT)

    def _chosen_parameters(self) -> dict[str, Any]:
        return super()._chosen_parameters() | {"zero_shot_factor": self.zero_shot_factor_}

    def _calibration_folds(self) -> int:
        return 4

    def _parameters(self) -> Parameters:
        return Parameters(*(getattr(self, name) for name in Parameters._fields))

    def _classes(self, descriptions: Tensor) -> Classes:
        return Classes.of(descriptions, self.n_features_in_, self.attribute_scale_)
