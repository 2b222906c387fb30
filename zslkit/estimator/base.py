"""The contract of every method: three stages of fitting, then scores."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from torch import Tensor, nn

from zslkit import bookkeeping, checks, files, hardware, source
from zslkit.errors import Unsupported, ZslkitError, warn
from zslkit.estimator import calibration, inputs, model_file, parameters, scaling
from zslkit.estimator.inputs import Candidates, FitData, NotFitted, Novel, Scorer
from zslkit.estimator.rows import Rows
from zslkit.maths.membership import Membership

SCORES_PER_CHUNK = 2**22
INDUCTIVE, ADAPTATION, CALIBRATION = 0, 0x5EED0000, 0xCA1B0000  # each stage has its own seed

Features = ArrayLike | Tensor | Rows
T = TypeVar("T")


class Method(BaseEstimator):
    """A zero-shot classifier. A subclass writes `_fit` and `_scores`.

    Parameters are constructor arguments, as in scikit-learn. Those below have a fixed value in a
    subclass that does not take them.

    `fit` runs `fit_inductive`, `fit_adaptation` and `fit_calibration`. Each stage is seeded again,
    so the later two give the same result when they start from a saved model.

    Parameters:
        calibrate: Whether to subtract an offset from the scores of seen classes, and to calibrate
            `predict_proba` and `membership`. That holds out classes, and so costs more fits.
        seed: Sets every random draw.
        device: "auto", "cpu", "cuda" or "cuda:N".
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
        precision_: "fp32" or "bf16", as used in training.
        history_: The loss and its terms, by epoch. Empty for a closed form.
        adapt_history_: The same for the adaptation stage.
    """

    seed: parameters.Seed = 0
    device: str = "cpu"
    precision: str = "fp32"
    threads: parameters.Count = 1
    calibrate: bool = False
    is_fitted_ = False
    fit_seconds_: float
    before_pool_: dict[str, Any] | None
    pool_scores_: pd.DataFrame | None = None
    transduction_: np.ndarray | None = None

    display_name: ClassVar[str]
    """Its name in tables and messages. By default, the name of the class."""
    source_digest: ClassVar[str | None]
    """Of its own code, for the key of a run. None if that code cannot be seen."""
    search_space: ClassVar[dict[str, Any]] = {}
    """What `zslkit tune` searches. By parameter: a list of values, or a (lowest, highest) pair."""
    feature_scaling: ClassVar[scaling.FeatureScaling] = "standard"
    description_scaling: ClassVar[scaling.DescriptionScaling] = "standard"
    """With "none", a method gets its inputs as they were given, and scales them itself."""
    uses_unlabeled: ClassVar[bool] = True
    """False for a method whose `_adapt` learns from shots alone."""
    takes_seen_unlabeled: ClassVar[bool] = True
    """In transductive-gzsl, unlabelled rows are of seen classes too. With False, it gets only those
    that a calibrated copy of it takes for novel ones."""
    tunes_itself: ClassVar[bool] = False
    """True if its fit can choose parameters on held-out data. A verdict says so."""
    needs_shots: ClassVar[bool] = False
    """True for a method that is not zero-shot at all."""
    needs_shared_space: ClassVar[bool] = False
    """True if a description starts with a vector in the space of the features. Such a method can
    do without seen classes."""
    later_parameters: ClassVar[tuple[str, ...]] = ()
    """Those that the inductive stage never reads, so that one such fit serves all their values."""
    _sorts_rows: ClassVar[bool] = False
    """True if it takes its rows in a fixed order. A user's method may rely on the given one."""
    _answers_pool: ClassVar[bool] = False
    """True if its `_adapt` returns scores for the unlabelled rows, [rows, novel classes]."""
    _streams: ClassVar[bool] = False
    """True if it reads the seen rows only in ways that `scaling.Stream` offers."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.display_name = vars(cls).get("display_name", cls.__name__)
        cls.source_digest = source.of_class(cls)  # now, since the file may be edited later

    # What a subclass may write.

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        """Learn from scaled rows X [n, d]. y [n] indexes the seen descriptions [s, m]."""
        raise NotImplementedError

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        """Scaled rows [n, d] and scaled descriptions [c, m] -> [n, c], higher is better."""
        raise NotImplementedError

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> Tensor | None:
        """Optional. After `_fit` on the same first three, learn from rows of the novel classes."""
        raise NotImplementedError

    def _build(self) -> None:
        """Create any `nn.Module` attributes. Runs before `_fit`, and before loading weights."""

    def _scorer(self, candidates: Candidates) -> Scorer:
        """`_scores` for one class table. Override it to prepare anything once per table."""
        return lambda X: self._scores(X, candidates.descriptions)

    def _chosen_parameters(self) -> dict[str, Any]:
        """Those that `_fit` has chosen, so that the fits of calibration need not choose again."""
        return {}

    def _calibration_folds(self) -> int:
        """How many folds of classes calibration holds out in turn. Each costs a fit."""
        return 1

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        """`search_space`, with the parameters that matter in this setting alone."""
        return self.search_space

    def check_task(self, shots: bool, unlabeled: bool, columns: tuple[str, ...] = ()) -> None:
        """Refuse, before any training, rows or description `columns` that it cannot use."""
        name, adapts = self.display_name, type(self)._adapt is not Method._adapt
        if unlabeled and not (adapts and self.uses_unlabeled):
            raise Unsupported(f"{name} cannot use unlabeled rows.")
        if shots and not adapts:
            raise Unsupported(f"{name} cannot adapt to labelled rows of the novel classes.")

    def training_failure(self) -> tuple[str, str] | None:
        """If the fit ended but went wrong: what happened, and a sentence on how that shows."""
        return None

    def softmax_temperature(self) -> float | None:
        """What divides its scores before a softmax gives probabilities, if one was fitted."""
        return self.temperature_

    # Fitting.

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
        self.check_parameters()
        data = FitData.of(X, y, classes, unlabeled, novel, not self.needs_shared_space)
        self.check_task(len(data.shots) > 0, len(data.unlabeled) > 0, tuple(classes))
        bookkeeping.warn_of(
            classes, data.X.matrix, checks.positions(y, classes, "y"), data.feature_names
        )
        self._warn_of_alike(classes)
        return self.fit_stages(data)

    def fit_stages(self, data: FitData, folds: int | None = None) -> Self:
        """All three. A calibrated model first leaves out unlabelled rows that do not belong.

        That is judged without the unlabelled rows, here and later, or outsiders would vouch for
        one another.
        """
        self.fit_inductive(data)
        outside = np.zeros(len(pool := data.unlabeled), dtype=bool)
        if self.calibrate and len(pool):
            labelled = data._replace(unlabeled=pool.take(slice(0)))
            judge = self.fitted_copy().fit_adaptation(labelled).fit_calibration(labelled, folds)
            if judge.membership_ is not None:
                self.before_pool_, self.fit_seconds_ = judge._state(), judge.fit_seconds_
                outside = calibration.outsiders(judge.membership(pool, data.novel))
        inside = data._replace(unlabeled=pool.take(~outside))
        self.fit_adaptation(inside).fit_calibration(inside, folds)
        if outside.any() and self._answers_pool:
            scores = self.decision_function(pool, data.novel)
            if self.pool_scores_ is not None:
                scores[~outside] = self.pool_scores_
            self._keep_pool_scores(scores, data)
        return self

    def fit_inductive(self, data: FitData) -> Self:
        """The first stage, on the seen classes. Nothing about a novel class reaches it."""
        data = data.sorted() if self._sorts_rows else data
        device = hardware.resolve_device(self.device)
        self.precision_ = hardware.resolve_precision(self.precision, device)
        self.n_features_in_, self.feature_names_ = data.X.width, data.feature_names
        self.columns_, self.origin_ = list(map(str, data.seen.columns)), dict(data.origin)
        self.seen_labels_, self.novel_labels_ = list(map(str, data.seen.index)), list[str]()
        self.offset_ = self.fit_seconds_ = 0.0
        self.temperature_: float | None = None
        self.membership_: dict[str, Any] | None = None
        self.before_pool_ = self.pool_scores_ = self.transduction_ = None
        self.history_: dict[str, list[float]] = {}
        self.adapt_history_: dict[str, list[float]] = {}
        with self._stage(INDUCTIVE, device):
            table = checks.descriptions(data.seen, may_be_empty=True)
            self.scaling_ = scaling.fit(data.X, table, device, self.feature_scaling)
            X = scaling.for_training(data.X, self.scaling_, self._streams)
            self._build_on_device()
            descriptions = self._scaled_descriptions(data.seen)
            self.seen_descriptions_ = descriptions.clone()
            self._fit(X, torch.as_tensor(data.y, device=device), descriptions)
        return self

    def fit_adaptation(self, data: FitData) -> Self:
        """The second stage, if there are shots or unlabelled rows of the novel classes."""
        if len(data.shots) + len(data.unlabeled):
            given, data = data, data.sorted() if self._sorts_rows else data
            self.novel_labels_ = list(map(str, data.novel.index))
            with self._stage(ADAPTATION, device := self._device()):
                X = scaling.for_training(data.X, self.scaling_, self._streams)
                shots = scaling.features(data.shots, self.scaling_)
                unlabeled = scaling.features(data.unlabeled, self.scaling_)
                y, shot_y = (torch.as_tensor(v, device=device) for v in (data.y, data.shot_y))
                novel = Novel(self._scaled_descriptions(data.novel), shots, shot_y, unlabeled)
                scores = self._adapt(X, y, self._scaled_descriptions(data.seen), novel)
            if self._answers_pool and scores is not None:
                places = given.unlabeled.order().argsort() if self._sorts_rows else slice(None)
                self._keep_pool_scores(scores.cpu().numpy()[places], given)
        return self

    def fit_calibration(self, data: FitData, folds: int | None = None) -> Self:
        """The last stage, if `calibrate` is set: the first two again, with classes held out.

        More `folds` than the method's own give a steadier result, and each costs a fit.
        """

        def fit(part: FitData) -> calibration.Score:
            model = clone(self).set_params(**self._chosen_parameters())
            return model.fit_inductive(part).fit_adaptation(part).decision_function

        if self.calibrate and (len(data.seen) or not self.before_pool_):
            data, final = data.sorted(), self.fitted_copy().decision_function
            with self._stage(CALIBRATION, self._device()):
                if len(data.seen):
                    found = calibration.on_classes(
                        data, fit, folds or self._calibration_folds(), final
                    )
                else:
                    found = calibration.on_examples(data, fit)
            self.offset_, self.temperature_, self.membership_ = found
        return self

    def fitted_copy(self) -> Self:
        """A copy that can be scored or adapted, also in the middle of a stage."""
        return deepcopy(self)._set_fitted(True)

    # Scoring.

    def decision_function(self, X: Features, classes: pd.DataFrame) -> np.ndarray:
        """A score for each row and each class, [len(X), len(classes)]. Higher is better."""
        with self._inference():
            rows, start = Rows.like(X, self.n_features_in_, self.feature_names_), 0
            scores = np.empty((len(rows), len(checks.descriptions(classes))), dtype=np.float32)
            for chunk in self._score_chunks(rows, self._candidates(classes)):
                scores[start : (start := start + len(chunk))] = chunk
        return scores

    def predict(self, X: ArrayLike | Tensor, classes: pd.DataFrame) -> np.ndarray:
        """The best label of `classes.index` for each row. These classes may be new to `fit`."""
        best = np.concatenate(self.map_scores(lambda scores: scores.argmax(1), X, classes))
        return classes.index.to_numpy()[best]

    def predict_proba(self, X: ArrayLike | Tensor, classes: pd.DataFrame) -> np.ndarray:
        """Each row's probability of each of `classes`, given that it belongs to one of them."""
        return self.probabilities(self.decision_function(X, classes))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """`predict_proba`, from the scores."""
        if (temperature := self.softmax_temperature()) is None:
            warn("This model's confidences are not calibrated. Fit it with calibrate set to true.")
        return softmax(scores.astype(np.float64) / (temperature or 1), axis=1)

    def can_reject(self) -> bool:
        """Whether it has learned what `membership` needs."""
        return bool(self.membership_ or self.before_pool_)

    def membership(self, X: Features, classes: pd.DataFrame) -> np.ndarray:
        """For each row, the share of true members of `classes` that look less like a member.

        So rejecting the rows below 0.05 loses about 5% of those that do belong.
        """
        with self._inference():
            judge = clone(self).load_fitted_state(self.before_pool_) if self.before_pool_ else self
            if judge.membership_ is None:
                raise Unsupported(calibration.NO_THRESHOLD)
            table, found = judge._candidates(classes), []
            table = table.with_seen(judge.seen_labels_, judge.seen_descriptions_)
            is_seen, rule = table.seen.cpu().numpy(), Membership(**judge.membership_)
            for scores in judge._score_chunks(X, table):
                best = scores[:, : len(classes)].argmax(1)
                found.append(rule.p_values(scores + judge.offset_ * is_seen, best, is_seen))
        return np.concatenate(found)

    def map_scores(
        self, function: Callable[[np.ndarray], T], X: Features, classes: pd.DataFrame
    ) -> list[T]:
        """`function` of the scores of each chunk of rows. All the scores may not fit in memory."""
        with self._inference():
            return list(map(function, self._score_chunks(X, self._candidates(classes))))

    # Parameters and files.

    def check_parameters(self) -> None:
        """Refuse a value that the annotation of its parameter does not allow."""
        parameters.check(type(self), {"calibrate": self.calibrate} | self.get_params(deep=False))

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. `calibrate` can be set whether or not the constructor takes it."""
        if "calibrate" in params:
            self.calibrate = params.pop("calibrate")
        return super().set_params(**params)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one safetensors file, for `zslkit.load_model`.

        It may replace an earlier model, but no other file.
        """
        content = self.to_bytes()
        files.check_outputs((path, files.MODEL))
        files.write(files.expand(path), content)

    def to_bytes(self) -> bytes:
        """The content of that file."""
        self._check_fitted()
        if self._modules() and type(self)._build is Method._build:
            raise ZslkitError(
                f"To be saved, {type(self).__name__} must create its nn.Module attributes in "
                "_build(), so that load_model can create them again."
            )
        return model_file.content(type(self), self.get_params(deep=False), self._state())

    def load_fitted_state(self, state: dict[str, Any]) -> Self:
        """Become the model whose attributes were saved as `state`."""
        self.__dict__.update(state)
        with hardware.isolated(self.seed, self._device(), self.threads), torch.no_grad():
            self._build_on_device()
        self.__dict__.update({k: v for k, v in state.items() if k not in self._modules()})
        for name, module in self._modules().items():
            module.load_state_dict(state[name])
        return self._set_fitted(True)

    def __sklearn_clone__(self) -> Self:
        copy = super().__sklearn_clone__()
        copy.seed, copy.calibrate = self.seed, self.calibrate
        return copy

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted_

    # For this class and its subclasses.

    @contextmanager
    def _stage(self, stage: int, device: torch.device) -> Iterator[None]:
        """Seeds and times a stage. One that fails leaves the model unfitted."""
        started = time.perf_counter()
        self._set_fitted(False)
        with hardware.isolated(self.seed ^ stage, device, self.threads):
            yield
        self._set_fitted(True).fit_seconds_ += time.perf_counter() - started

    @contextmanager
    def _inference(self) -> Iterator[None]:
        self._check_fitted()
        with hardware.isolated(self.seed, self._device(), self.threads), torch.no_grad():
            yield

    def _set_fitted(self, fitted: bool) -> Self:
        for module in self._modules().values():
            module.train(not fitted).zero_grad()
        self.is_fitted_ = fitted
        return self

    def _check_fitted(self) -> None:
        if not self.is_fitted_:
            raise NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _build_on_device(self) -> None:
        self._build()  # on the CPU, so that a seed gives the same first weights on every device
        for module in self._modules().values():
            module.to(self._device())

    def _state(self) -> dict[str, Any]:
        """All but the parameters and the pool's answers, as `load_fitted_state` takes it."""
        state = vars(self) | {name: module.state_dict() for name, module in self._modules().items()}
        left_out = {*self.get_params(deep=False), "pool_scores_", "transduction_"}
        return {name: value for name, value in state.items() if name not in left_out}

    def _keep_pool_scores(self, scores: np.ndarray, data: FitData) -> None:
        """A row that is also a shot keeps its class."""
        given = inputs.given_classes(data.unlabeled, data.shots, data.shot_y)
        scores = inputs.overruled(scores, given)
        self.pool_scores_ = pd.DataFrame(scores, columns=data.novel.index, copy=False)
        self.transduction_ = data.novel.index.to_numpy()[scores.argmax(1)]

    def _modules(self) -> dict[str, nn.Module]:
        return {name: value for name, value in vars(self).items() if isinstance(value, nn.Module)}

    def _device(self) -> torch.device:
        return self.scaling_["description_mean"].device

    def _scaled_chunks(self, X: Features, size: int = scaling.CHUNK) -> Iterator[Tensor]:
        rows = Rows.like(X, self.n_features_in_, self.feature_names_)
        return (scaling.features(chunk, self.scaling_) for chunk in rows.chunks(size))

    def _scaled_descriptions(self, classes: pd.DataFrame) -> Tensor:
        table = checks.descriptions(classes, self.columns_, may_be_empty=True)
        return scaling.descriptions(table, self.scaling_, self.description_scaling)

    def _candidates(self, classes: pd.DataFrame) -> Candidates:
        checks.descriptions(classes)
        self._warn_of_alike(classes)
        descriptions, labels = self._scaled_descriptions(classes), list(map(str, classes.index))
        rows = inputs.matches(labels, descriptions, self.seen_labels_, self.seen_descriptions_)
        return Candidates(labels, descriptions, rows >= 0)

    def _warn_of_alike(self, classes: pd.DataFrame) -> None:
        if self.description_scaling != "none" and not self.needs_shots:
            checks.warn_of_alike(classes)

    def _score_chunks(self, X: Features, candidates: Candidates) -> Iterator[np.ndarray]:
        classes, name = candidates.labels, type(self).__name__
        score, offsets = self._scorer(candidates), self.offset_ * candidates.seen.cpu().numpy()
        size = min(scaling.CHUNK, max(1, SCORES_PER_CHUNK // len(classes)))
        for rows in self._scaled_chunks(X, size):
            scores = score(rows)
            if scores.shape != (len(rows), len(classes)):
                raise ZslkitError(
                    f"{name}._scores must return [rows, classes], here "
                    f"{[len(rows), len(classes)]}, not {list(scores.shape)}."
                )
            if not all(map(math.isfinite, scores.aminmax())):
                raise ZslkitError(f"{name} gives NaN or infinite scores: its fit diverged.")
            yield scores.float().cpu().numpy() - offsets.astype(np.float32)
