"""The base class of every method. The other files of this folder do its work."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from torch import Tensor

from zslkit import bookkeeping, checks, files, source
from zslkit.errors import Unsupported, warn
from zslkit.estimator import parameters, scaling, scoring, stages, state
from zslkit.estimator.inputs import Candidates, Features, FitData, Novel, Scorer
from zslkit.estimator.traits import Traits


@dataclass_transform(kw_only_default=True, eq_default=False)
class Method(state.Fitted, BaseEstimator):
    """A zero-shot classifier. A subclass writes `_fit` and `_scores`.

    A parameter is an annotated attribute with a default, such as `penalty: float = 1.0`, or an
    argument of the constructor, as in scikit-learn. Those below have a fixed value in a subclass
    that does not take them.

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

    def _chosen_parameters(self) -> dict[str, Any]:
        """Those that `_fit` has chosen, so that the fits of calibration need not choose again."""
        return {}

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        """`search_space`, with the parameters that matter in this setting alone."""
        return self.search_space

    def check_task(self, shots: bool, unlabeled: bool, columns: tuple[str, ...] = ()) -> None:
        """Refuse, before any training, rows or description `columns` that it cannot use."""
        name, adapts = self.display_name, state.overrides(self, "_adapt")
        if unlabeled and not (adapts and self.traits.uses_unlabeled):
            raise Unsupported(f"{name} cannot use unlabeled rows.")
        if shots and not adapts:
            raise Unsupported(f"{name} cannot adapt to labelled rows of the novel classes.")

    def training_failure(self) -> tuple[str, str] | None:
        """If the fit ended but went wrong: what happened, and a sentence on how that shows."""
        return None

    # What a user calls.

    def fit(
        self,
        X: ArrayLike | Tensor,
        y: Iterable[Any],
        classes: pd.DataFrame,
        *,
        unlabeled: ArrayLike | Tensor | None = None,
        novel: Iterable[Any] | None = None,
    ) -> Self:
        """Learn from rows `X` with labels `y`, which `classes` describes (one row per label).

        The `novel` classes are by default those with no row in `y`. Name them for few-shot
        learning, where they have a few. `unlabeled` rows come from the novel classes, and make
        the fit transductive. A method refuses either kind of row if it cannot learn from it.
        """
        parameters.check(self)
        data = FitData.of(X, y, classes, unlabeled, novel, not self.needs_shared_space)
        self.check_task(len(data.shots) > 0, len(data.unlabeled) > 0, tuple(classes))
        labels = checks.positions(y, classes, "y")
        bookkeeping.warn_of(classes, data.X.matrix, labels, data.feature_names)
        scoring.warn_of_alike(self, classes)
        return stages.fit_all(self, data)

    def decision_function(self, X: Features, classes: pd.DataFrame) -> np.ndarray:
        """A score for each row and each class, [len(X), len(classes)]. Higher is better."""
        return scoring.scores(self, X, classes)

    def predict(self, X: ArrayLike | Tensor, classes: pd.DataFrame) -> np.ndarray:
        """The best label of `classes.index` for each row. These classes may be new to `fit`."""
        best = scoring.map_scores(self, lambda scores: scores.argmax(1), X, classes)
        return classes.index.to_numpy()[np.concatenate(best)]

    def predict_proba(self, X: ArrayLike | Tensor, classes: pd.DataFrame) -> np.ndarray:
        """Each row's probability of each of `classes`, given that it belongs to one of them."""
        return scoring.probabilities(self, self.decision_function(X, classes))

    def membership(self, X: Features, classes: pd.DataFrame) -> np.ndarray:
        """For each row, the share of true members of `classes` that look less like a member.

        So rejecting the rows below 0.05 loses about 5% of those that do belong.
        """
        return scoring.membership(self, X, classes)

    def can_reject(self) -> bool:
        """Whether it has learned what `membership` needs."""
        return bool(self.membership_ or self.before_pool_)

    def save(self, path: files.PathLike) -> None:
        """Write the fitted model to one safetensors file, for `zslkit.load_model`.

        It may replace an earlier model, but no other file.
        """
        content = state.to_bytes(self)
        files.check_outputs((path, files.MODEL))
        files.write(files.expand(path), content)

    # What Python and scikit-learn call.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        parameters.declare(cls)
        cls.display_name = vars(cls).get("display_name", cls.__name__)
        cls.source_digest = source.of_class(cls)  # now, since the file may be edited later

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. `calibrate` can be set whether or not the constructor takes it."""
        if "calibrate" in params:
            self.calibrate = params.pop("calibrate")
        return super().set_params(**params)

    def __sklearn_clone__(self) -> Self:
        copy = super().__sklearn_clone__()
        copy.seed, copy.calibrate = self.seed, self.calibrate
        return copy

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted_
