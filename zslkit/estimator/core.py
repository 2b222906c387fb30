"""What a method holds, and what its author writes. The rest of this folder builds on that."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from torch import Tensor

from zslkit.errors import Unsupported, warn
from zslkit.estimator import parameters, scaling
from zslkit.estimator.inputs import Candidates, Features, Novel, Scorer
from zslkit.estimator.traits import Traits


class Core(BaseEstimator):
    """A method without the calls that a user makes. `Method` adds those.

    Parameters:
        calibrate: Whether to subtract an offset from the scores of seen classes, and to calibrate
            `predict_proba` and `membership`. That holds out classes, and so costs more fits.
        seed: Sets every random draw.
        device: "auto", "cpu", "cuda" or "cuda:N". With "mps" it uses the CPU.
        precision: "fp32", "bf16" for the networks in training, or "auto" for bf16 where the
            hardware has it.
        threads: CPU threads for one fit. The number changes rounding, and so the result.

    Attributes:
        is_fitted_: False while a stage runs, and after one has failed.
        fit_seconds_: The time that all stages took.
        n_features_in_: The number of features.
        feature_names_: Their names, or None if `X` had none.
        columns_: The names of the class table's columns.
        origin_: The backbone and the sentence model that made the inputs, if known.
        scaling_: The statistics that scale rows and descriptions.
        seen_labels_: The seen classes, as text.
        seen_descriptions_: Their scaled descriptions.
        novel_labels_: The novel classes, if the model was adapted to them.
        novel_descriptions_: Their scaled descriptions.
        offset_: What calibration subtracts from the scores of seen classes.
        temperature_: What divides the scores before a softmax, if calibration chose it.
        membership_: How rows that belong to a candidate scored in calibration, or None.
        before_pool_: The state without the unlabelled rows, which `membership` then uses.
        transduction_: The label of each unlabelled row of the fit, if the method gives a pool
            answers of its own. Otherwise it is None, and so it is in a saved model.
        pool_scores_: The scores behind those labels, with a column for each novel class.
        defaults_: If `classify` saved it: the classes and options that `zslkit.predict` then uses.
        precision_: "fp32" or "bf16", as used in training.
        history_: The loss and its terms, by epoch. Empty for a closed form.
        adapt_history_: The same for the adaptation stage.
    """

    seed: parameters.Seed = 0
    device: str = "cpu"
    precision: str = "fp32"
    threads: parameters.Count = 1
    calibrate: bool = False

    display_name: ClassVar[str]
    """Its name in tables and messages. By default, the name of the class."""
    search_space: ClassVar[dict[str, Any]] = {}
    """What `zslkit tune` searches. By parameter: a list of values, or a (lowest, highest) pair."""
    feature_scaling: ClassVar[scaling.FeatureScaling] = "standard"
    description_scaling: ClassVar[scaling.DescriptionScaling] = "standard"
    """With "none", a method gets its inputs as they were given, and scales them itself."""
    takes_seen_unlabeled: ClassVar[bool] = True
    """In transductive-gzsl, unlabelled rows are of seen classes too. With False, it gets only those
    that a calibrated copy of it takes for novel ones."""
    needs_shared_space: ClassVar[bool] = False
    """True if a description starts with a vector in the space of the features. Such a method can
    do without seen classes."""
    traits: ClassVar[Traits] = Traits()
    source_digest: ClassVar[str | None]
    """Of its own code, for the key of a run. None if that code cannot be seen."""

    is_fitted_: bool = False
    fit_seconds_: float
    n_features_in_: int
    feature_names_: list[str] | None
    columns_: list[str]
    origin_: dict[str, Any]
    scaling_: scaling.Statistics
    seen_labels_: list[str]
    seen_descriptions_: Tensor
    novel_labels_: list[str]
    novel_descriptions_: Tensor
    offset_: float
    temperature_: float | None
    membership_: dict[str, Any] | None
    before_pool_: dict[str, Any] | None
    transduction_: np.ndarray | None = None
    pool_scores_: pd.DataFrame | None = None
    defaults_: dict[str, Any] | None = None
    precision_: str
    history_: dict[str, list[float]]
    adapt_history_: dict[str, list[float]]

    # What a subclass writes. It needs only the first two.

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        """Learn from scaled rows X [n, d]. y [n] indexes the seen descriptions [s, m]."""
        raise NotImplementedError

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        """Scaled rows [n, d] and scaled descriptions [c, m] -> [n, c], higher is better."""
        raise NotImplementedError

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> Tensor | None:
        """After `_fit` on the same first three, learn from rows of the novel classes."""
        raise NotImplementedError

    def _build(self) -> None:
        """Create any `nn.Module` attributes. Runs before `_fit`, and before loading weights."""

    def _scorer(self, candidates: Candidates) -> Scorer:
        """`_scores` for one class table. Override it to prepare anything once per table."""
        return lambda X: self._scores(X, candidates.descriptions)

    def _logits(self, scores: np.ndarray) -> np.ndarray:
        """What a softmax turns into probabilities."""
        if self.temperature_ is None:
            warn("This model's confidences are not calibrated. Fit it with calibrate set to true.")
        return scores / (self.temperature_ or 1)

    def _membership_by_names(self, X: Features, classes: pd.DataFrame) -> np.ndarray | None:
        """`membership` as far as it can be judged with no labelled row."""
        return None

    def _chosen_parameters(self) -> dict[str, Any]:
        """Those that `_fit` has chosen, so that the fits of calibration need not choose again."""
        return {}

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        """`search_space`, with the parameters that matter in this setting alone."""
        return self.search_space

    def check_task(self, shots: bool, unlabeled: bool, columns: tuple[str, ...] = ()) -> None:
        """Refuse, before any training, rows or description `columns` that it cannot use."""
        name, adapts = self.display_name, overrides(self, "_adapt")
        if unlabeled and not (adapts and self.traits.uses_unlabeled):
            raise Unsupported(f"{name} cannot use unlabeled rows.")
        if shots and not adapts:
            raise Unsupported(f"{name} cannot adapt to labelled rows of the novel classes.")

    def training_failure(self) -> tuple[str, str] | None:
        """If the fit ended but went wrong: what happened, and a sentence on how that shows."""
        return None

    def _passed_parameters(self) -> set[str]:
        """The names of those that it passes on to a module, and so need not read itself."""
        return set()


def overrides(model: Core, name: str) -> bool:
    """Whether its class has replaced that method of `Core`."""
    return sum(name in vars(cls) for cls in type(model).__mro__) > 1
