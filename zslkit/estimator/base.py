"""What every method shares: labels, checks, scaling, seeding, chunking and saving."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from torch import Tensor, nn

from zslkit import checks, files, hardware
from zslkit.errors import Unsuited, ZslkitError
from zslkit.estimator import calibration, holdout, inputs, model_file, parameters, scaling
from zslkit.estimator.inputs import Candidates, Novel
from zslkit.estimator.rows import Rows
from zslkit.maths import seen_unseen

SCORES_PER_CHUNK = 2**22
ADAPTATION, CALIBRATION = 0x5EED0000, 0xCA1B0000  # keep the stages' random numbers apart

Features = ArrayLike | Tensor | Rows


class NotFitted(ZslkitError, NotFittedError):
    """Caught by code that expects either the kit's error or scikit-learn's."""


class Method(BaseEstimator):
    """A zero-shot classifier. A subclass writes `_fit` and `_scores`.

    Settings are constructor arguments, as in scikit-learn. The five below apply to a subclass
    that does not take them.
    """

    seed: parameters.Seed = 0
    device: str = "cpu"
    precision: str = "fp32"
    threads: parameters.Count = 1
    calibrate: bool = False

    search_space: ClassVar[dict[str, Any]] = {}
    """What `zslkit tune` searches. By setting: a list of values, or a (lowest, highest) pair."""
    _rehearsals: ClassVar[int] = 1
    """How many folds of classes calibration holds out in turn. Each costs a fit."""
    _uses_unlabeled: ClassVar[bool] = True
    """False for a method whose `_adapt` learns from shots alone."""
    _needs_shots: ClassVar[bool] = False
    """True for a method that is not zero-shot at all."""
    _streams: ClassVar[bool] = False
    """True if it reads the seen rows only in ways that `scaling.Stream` offers."""
    _later_settings: ClassVar[tuple[str, ...]] = ()
    """Those that the inductive stage never reads, so that one such fit serves all their values."""

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        """Learn from scaled rows X [n, d]. y [n] indexes the seen descriptions [s, m]."""
        raise NotImplementedError

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        """Scaled rows [n, d] and scaled descriptions [c, m] -> [n, c], higher is better."""
        raise NotImplementedError

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        """Optional. After `_fit` on the same first three, learn from rows of the novel classes."""
        raise NotImplementedError

    def _build(self) -> None:
        """Create any `nn.Module` attributes. Runs before `_fit`, and before loading weights."""

    def _scorer(self, candidates: Candidates) -> Callable[[Tensor], Tensor]:
        """`_scores` for one class table. Override it to prepare anything once per table."""
        return lambda X: self._scores(X, candidates.descriptions)

    def _space(self, setting: str, shots: int) -> dict[str, Any]:
        """`search_space`, with whatever matters in this setting alone."""
        return self.search_space

    def _temperature(self) -> float | None:
        """What divides its scores before a softmax gives probabilities, if one was fitted."""
        return self.temperature_

    def _understudy(self) -> Self:
        """The unfitted model on which calibration rehearses."""
        return clone(self)

    @classmethod
    def _title(cls) -> str:
        """Its name in tables and messages."""
        return vars(cls).get("_printed_name", cls.__name__)

    def _check_descriptions(self, classes: pd.DataFrame) -> None:
        """Refuse, before any training, descriptions of a kind that it cannot use."""

    def _check_use(self, shots: bool, unlabeled: bool) -> None:
        """Refuse, before any training, rows that would be ignored."""
        name, adapts = self._title(), type(self)._adapt is not Method._adapt
        if unlabeled and not (adapts and self._uses_unlabeled):
            raise Unsuited(f"{name} cannot use unlabeled rows.")
        if shots and not adapts:
            raise Unsuited(f"{name} cannot adapt to labelled rows of the novel classes.")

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
        self._check_settings()
        lesson = inputs.lesson(X, y, classes, unlabeled, novel)
        self._check_use(len(lesson.shots) > 0, len(lesson.unlabeled) > 0)
        self._check_descriptions(classes)
        self._fit_seen(lesson).feature_names_ = checks.names(X)
        return self._fit_novel(lesson)._calibrate(lesson)

    def _fit_seen(self, lesson: inputs.Lesson) -> Self:
        """The inductive stage. Nothing about a novel class reaches it."""
        started = time.perf_counter()
        self.__dict__.pop("fit_seconds_", None)  # so that a refit that fails leaves no half model
        device = hardware.resolve_device(self.device)
        self.precision_ = hardware.resolve_precision(self.precision, device)
        self.n_features_in_ = lesson.X.width
        self.columns_ = list(map(str, lesson.seen.columns))
        self.seen_labels_ = list(map(str, lesson.seen.index))
        self.novel_labels_: list[str] = []
        self.offset_ = 0.0
        self.feature_names_: list[str] | None = None
        self.origin_: dict[str, str | None] = {}  # this and the next are set by `zslkit fit`
        self.temperature_: float | None = None
        self.history_: dict[str, list[float]] = {}
        self.adapt_history_: dict[str, list[float]] = {}
        with hardware.isolated(self.seed, device, self.threads):
            self.scaling_ = scaling.fit(lesson.X, checks.descriptions(lesson.seen), device)
            X = scaling.for_training(lesson.X, self.scaling_, self._streams)
            self._assemble()
            descriptions = self._scaled_descriptions(lesson.seen)
            self.seen_descriptions_ = descriptions.clone()
            self._fit(X, torch.as_tensor(lesson.y, device=device), descriptions)
        return self._finish(time.perf_counter() - started)

    def _fit_novel(self, lesson: inputs.Lesson) -> Self:
        """The second stage. It is seeded afresh, so it may start from a saved first stage."""
        if not len(lesson.shots) + len(lesson.unlabeled):
            return self
        started = time.perf_counter() - self.__dict__.pop("fit_seconds_")
        device = self._device()
        self.novel_labels_ = list(map(str, lesson.novel.index))
        with hardware.isolated(self.seed ^ ADAPTATION, device, self.threads):
            for module in self._modules().values():
                module.train()
            X = scaling.for_training(lesson.X, self.scaling_, self._streams)
            shots = scaling.features(lesson.shots, self.scaling_)
            unlabeled = scaling.features(lesson.unlabeled, self.scaling_)
            y, shot_y = (torch.as_tensor(v, device=device) for v in (lesson.y, lesson.shot_y))
            novel = Novel(self._scaled_descriptions(lesson.novel), shots, shot_y, unlabeled)
            self._adapt(X, y, self._scaled_descriptions(lesson.seen), novel)
        return self._finish(time.perf_counter() - started)

    def _calibrate(self, lesson: inputs.Lesson) -> Self:
        """The last stage, if `calibrate` asks for it: rehearse the fit with classes held out."""
        if not self.calibrate:
            return self

        def contests(one: holdout.Rehearsal) -> np.ndarray:
            model = self._understudy()._fit_seen(one.lesson)._fit_novel(one.lesson)
            with model._inference():
                chunks = model._score_chunks(lesson.X.take(one.rows), lesson.seen)
                return np.concatenate([seen_unseen.contest(s, ~one.held) for s in chunks])

        started = time.perf_counter() - self.__dict__.pop("fit_seconds_")
        with hardware.isolated(self.seed ^ CALIBRATION, self._device(), self.threads):
            self.offset_ = calibration.offset(lesson, contests, self._rehearsals)
        return self._finish(time.perf_counter() - started)

    def _finish(self, seconds: float) -> Self:
        for module in self._modules().values():
            module.eval().zero_grad()
        self.fit_seconds_ = seconds
        return self

    def decision_function(self, X: ArrayLike | Tensor, classes: pd.DataFrame) -> np.ndarray:
        """A score for each row and each class, [len(X), len(classes)]. Higher is better."""
        with self._inference():
            rows, start = self._rows(X), 0
            scores = np.empty((len(rows), len(checks.descriptions(classes))), dtype=np.float32)
            for chunk in self._score_chunks(rows, classes):
                scores[start : (start := start + len(chunk))] = chunk
        return scores

    def predict(self, X: ArrayLike | Tensor, classes: pd.DataFrame) -> np.ndarray:
        """The best label of `classes.index` for each row. `fit` need not have heard of any."""
        with self._inference():
            best = np.concatenate([scores.argmax(1) for scores in self._score_chunks(X, classes)])
        return classes.index.to_numpy()[best]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one safetensors file, for `zslkit.load_model`."""
        files.write(Path(path), self._file_content())

    def _file_content(self) -> bytes:
        self._check_fitted()
        if self._modules() and type(self)._build is Method._build:
            raise ZslkitError(
                f"To be saved, {type(self).__name__} must create its nn.Module attributes in "
                "_build(), so that load_model can create them again."
            )
        params = self.get_params(deep=False)
        state = {name: value for name, value in vars(self).items() if name not in params}
        return model_file.content(type(self), params, state)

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
        return hasattr(self, "fit_seconds_")

    def _restore(self, state: dict[str, Any]) -> None:
        """The other half of `save`."""
        self.__dict__.update(state)
        with self._inference():
            self._assemble()
        self.__dict__.update({k: v for k, v in state.items() if k not in self._modules()})
        for name, module in self._modules().items():
            module.eval().load_state_dict(state[name])

    def _assemble(self) -> None:
        self._build()  # on the CPU, so that a seed gives the same first weights on every device
        for module in self._modules().values():
            module.to(self._device())

    def _modules(self) -> dict[str, nn.Module]:
        return {name: value for name, value in vars(self).items() if isinstance(value, nn.Module)}

    def _device(self) -> torch.device:
        return self.scaling_["feature_mean"].device

    def _check_settings(self) -> None:
        parameters.check(type(self), {"calibrate": self.calibrate} | self.get_params(deep=False))

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    @contextmanager
    def _inference(self) -> Iterator[None]:
        self._check_fitted()
        with hardware.isolated(self.seed, self._device(), self.threads), torch.no_grad():
            yield

    def _rows(self, X: Features) -> Rows:
        if isinstance(X, pd.DataFrame):
            X = checks.columns(X, self.feature_names_, "X")
        rows = Rows.of(X, "X")
        if rows.width != self.n_features_in_:
            raise ZslkitError(f"X has {rows.width} columns, but the fit had {self.n_features_in_}.")
        return rows

    def _scaled_chunks(self, X: Features, size: int = scaling.CHUNK) -> Iterator[Tensor]:
        return (scaling.features(chunk, self.scaling_) for chunk in self._rows(X).chunks(size))

    def _scaled_descriptions(self, classes: pd.DataFrame) -> Tensor:
        return scaling.descriptions(checks.descriptions(classes, self.columns_), self.scaling_)

    def _candidates(self, classes: pd.DataFrame) -> Candidates:
        descriptions, labels = self._scaled_descriptions(classes), list(map(str, classes.index))
        rows = inputs.matches(labels, descriptions, self.seen_labels_, self.seen_descriptions_)
        return Candidates(labels, descriptions, rows >= 0)

    def _score_chunks(self, X: Features, classes: pd.DataFrame) -> Iterator[np.ndarray]:
        candidates = self._candidates(classes)
        score, offsets = self._scorer(candidates), self.offset_ * candidates.seen.cpu().numpy()
        size = min(scaling.CHUNK, max(1, SCORES_PER_CHUNK // len(classes)))
        for rows in self._scaled_chunks(X, size):
            scores = score(rows)
            if scores.shape != (len(rows), len(classes)):
                raise ZslkitError(
                    f"{type(self).__name__}._scores must return [rows, classes], here "
                    f"{[len(rows), len(classes)]}, not {list(scores.shape)}."
                )
            if not all(map(math.isfinite, scores.aminmax())):
                raise ZslkitError(
                    f"{type(self).__name__} gives NaN or infinite scores: its fit diverged."
                )
            yield scores.float().cpu().numpy() - offsets.astype(np.float32)
