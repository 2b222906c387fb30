"""This kit's own method for a shared space: class Gaussians on top of the plain model's score.

    score(x, c) = scale × cos(x, text_c) + weight × (1 - |z - μ_c|²),    z = x, whitened

It follows GDA (Wang et al., "A Hard-to-Beat Baseline for Training-free CLIP-based Adaptation",
2024) and TransCLIP (Zanella, Gérin and Ben Ayed, "Boosting Vision-Language Models with
Transduction", 2024). Ours is the prior on the means, through which seen classes, attributes, shots
and unlabelled rows all enter one model. A pool's own answers come from its clusters.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize

from zslkit.estimator import inputs, scoring
from zslkit.estimator.inputs import Candidates, Features, Novel, Scorer
from zslkit.estimator.parameters import Count, Positive, Weight
from zslkit.maths.class_means import CHUNK
from zslkit.maths.membership import Membership
from zslkit.methods.shared_space import SharedSpace
from zslkit.methods.text_gaussian import model, pool, rejection, selection
from zslkit.methods.text_gaussian.evidence import Evidence
from zslkit.methods.text_gaussian.model import Classes, Gaussians, Labelled, Parameters, Prior

FEWEST_KEPT = 5  # unlabelled rows of a class, below which their mean would give one of them away
HIGHEST_LOGIT = 12.0  # what a row's best class usually has, whatever the backbone


class TextGaussian(SharedSpace):
    """Class Gaussians on a vision-language model, for every setting (this kit's own).

    It learns from whatever there is. With no rows at all, it is the plain model.

    Parameters:
        weight: Of the Gaussians' log-likelihood beside the plain score. Many shots raise it.
        zero_shot_factor: Multiplies `weight` if no novel class has rows. None chooses it inside
            `fit`, on held-out seen classes.
        prior_rows: A predicted mean counts as this many rows.
        width: Of the RBF kernel, as a multiple of the mean squared distance between descriptions.
        ridge: The penalty of the regression from descriptions to class means.
        attribute_weight: How much more the attributes count in that kernel than the text.
        pool_weight: The most that an unlabelled row counts, where a labelled one counts 1.
        em_steps: Steps of EM on unlabelled rows.
        power: On the attributes. Below 1, rare ones count for more.

    Attributes:
        zero_shot_factor_: The value that was chosen or given.
        weight_: The factor on the squared distances. It is 0 with nothing to learn from.
        attribute_scale_: The factor on the attributes in the kernel.
        prior_: The whitening, and the map from a description to its predicted mean.
        means_: The whitened means of the seen classes, and then of any novel ones.
        default_temperature_: What divides the scores if calibration chose no temperature.
        highest_logit_: If no rows showed the scale, a row's scores are divided down to this.
        judges_by_names_: Whether `membership` uses the best cosine, as it does with no seen class.
        member_cosines_: The mean and the deviation of a member's best cosine, if they are known.
    """

    weight: Weight = 28.0
    zero_shot_factor: Positive | None = None
    prior_rows: Positive = 1.2
    width: Positive = 2.0
    ridge: Positive = 0.25
    attribute_weight: Weight = 8.0
    pool_weight: Positive = 1.0
    em_steps: Count = 6
    power: Positive = 0.7
    calibrate: bool = True

    search_space = {"width": (1.0, 16.0), "ridge": (0.03, 3.0)}
    takes_seen_unlabeled = False
    traits = replace(
        SharedSpace.traits,
        later_parameters=("pool_weight", "em_steps"),
        calibration_folds=4,
        answers_pool=True,
    )

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        adapts = shots > 0 or "transductive" in setting
        return self.search_space | (
            {"weight": (2.0, 100.0), "prior_rows": (0.3, 10.0)} if adapts else {}
        )

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        super()._fit(X, y, descriptions)
        inputs.refuse_wide(X, self.display_name)
        self.weight_, self.prior_ = 0.0, dict[str, Any]()
        self.zero_shot_factor_ = self.default_temperature_ = 1.0
        # A backbone for images was trained with about the scale that is assumed without rows.
        is_known = self.scale or self.origin_.get("backbone")
        self.highest_logit_ = None if is_known else HIGHEST_LOGIT
        self.judges_by_names_ = self.calibrate and not len(X)
        self.member_cosines_ = rejection.MEMBER_COSINES.get(self.origin_.get("backbone") or "")
        if len(X):
            X, classes, chosen = normalize(X), self._know(descriptions), self._parameters()
            self.zero_shot_factor_ = self.zero_shot_factor or selection.zero_shot_factor(
                X, y, classes, self.scale_, chosen
            )
            # A predicted mean errs by more than its rows vary, so their variance plays no part.
            gaussians, _ = Labelled(X, y, len(descriptions), 0).gaussians(classes, chosen)
            self._keep(gaussians, self.weight * self.zero_shot_factor_)

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> Tensor | None:
        """Everything is fitted again, since the novel classes inform one another's priors."""
        X = normalize(X)
        unlabeled = normalize(novel.unlabeled, out=novel.unlabeled)
        given = novel._replace(X=normalize(novel.X), unlabeled=unlabeled)
        novel, weights, places = Evidence.of(given, self._text(novel.descriptions), X, y)
        self._learn_scale(X, y, descriptions, novel)
        classes = self._know(torch.cat([descriptions, novel.descriptions]))
        X, y = torch.cat([X, novel.X]), torch.cat([y, novel.y + len(descriptions)])
        labelled = Labelled(X, y, len(classes.text), len(novel.descriptions))

        chosen = self._parameters()
        if len(X) > 1:  # one row is its own centre, and shows no direction
            self._keep(*labelled.gaussians(classes, chosen))
        if not len(given.unlabeled):
            return None

        score = self._scorer(scoring.look_up(self, self.novel_labels_, novel.descriptions))

        def alone(rows: Tensor) -> Tensor:
            return torch.cat([score(part) for part in rows.split(CHUNK)])

        rows, temperature = novel.unlabeled, self.default_temperature_
        if len(rows) < 2:
            return alone(given.unlabeled)
        found = pool.probabilities(
            rows, weights, alone(rows), temperature, labelled, classes, self.scale_, chosen
        )
        guesses, is_member = found.argmax(1), weights > 0.5
        answers = found[places].clamp_(min=1e-30).log_()
        del found
        answers[places < 0] = (alone(given.unlabeled[places < 0]) / temperature).log_softmax(1)

        # New rows are scored by the means of the classes that have enough rows of the pool.
        sizes = guesses[is_member].bincount(minlength=len(novel.descriptions))
        if (kept := is_member & (sizes[guesses] >= FEWEST_KEPT)).any():
            guessed = rows[kept], guesses[kept] + len(descriptions)
            self._keep(*labelled.gaussians(classes, chosen, guessed))
        return answers.mul_(self.default_temperature_)

    def _scorer(self, candidates: Candidates) -> Scorer:
        if not self.prior_:
            return super()._scorer(candidates)
        prior, novel = Prior.of(self.prior_), candidates.as_novel
        rows = (novel + len(self.seen_labels_)).where(novel >= 0, candidates.as_seen)
        means = prior.predict(self._classes(candidates.descriptions))
        means[rows >= 0] = self.means_[rows[rows >= 0]]

        def score(X: Tensor) -> Tensor:
            whitened = model.whitened(prior.whitening, normalize(X))
            distances = model.squared_distances(whitened, means)
            return self._scores(X, candidates.descriptions) + self.weight_ * (1 - distances)

        return score

    def _logits(self, scores: np.ndarray) -> np.ndarray:
        """A sentence model's cosines are several times those for which the usual scale is meant."""
        if self.highest_logit_ and not self.prior_:
            best = scores.max(1, keepdims=True, where=scores < inputs.CERTAIN, initial=0)
            # Some models add a constant to all their cosines, which no softmax sees.
            height = best - scores.min(1, keepdims=True).clip(min=0)
            scores = scores / np.maximum(1, height / self.highest_logit_)
        return scores / (self.temperature_ or self.default_temperature_)

    def can_reject(self) -> bool:
        return self.judges_by_names_ or super().can_reject()

    def ranks_within_batch(self, rate: float) -> bool:
        learned = (self.before_pool_ or vars(self))["membership_"]
        has_examples = learned is not None and Membership(**learned).lowest() < rate
        return self.judges_by_names_ and not (self.member_cosines_ or has_examples)

    def _membership_by_names(self, X: Features, classes: pd.DataFrame) -> np.ndarray | None:
        if not self.judges_by_names_:
            return None
        text = self._text(scoring.scaled_descriptions(self, classes))
        best = [(normalize(rows) @ text.T).amax(1) for rows in scoring.scaled_chunks(self, X)]
        return rejection.membership(torch.cat(best).cpu().numpy(), self.member_cosines_)

    def _know(self, descriptions: Tensor) -> Classes:
        """Scales the attributes of those classes to the variance of their text."""
        self.attribute_scale_ = 1.0
        self.attribute_scale_ = self._classes(descriptions).attribute_scale(self.attribute_weight)
        return self._classes(descriptions)

    def _keep(self, gaussians: Gaussians, weight: float) -> None:
        self.prior_, self.means_, self.weight_ = gaussians.prior.state(), gaussians.means, weight
        self.default_temperature_ = model.temperature(weight)

    def _chosen_parameters(self) -> dict[str, Any]:
        return super()._chosen_parameters() | {"zero_shot_factor": self.zero_shot_factor_}

    def _parameters(self) -> Parameters:
        return Parameters(*(getattr(self, name) for name in Parameters._fields))

    def _classes(self, descriptions: Tensor) -> Classes:
        return Classes.of(descriptions, self.n_features_in_, self.power, self.attribute_scale_)
