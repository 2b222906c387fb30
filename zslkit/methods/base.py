"""What every method shares: labels, checks, scaling, seeding, chunking and saving."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from torch import Tensor, nn

from zslkit.errors import ZslkitError
from zslkit.methods import hardware, inputs, model_file, scaling, settings

SCORES_PER_CHUNK = 2**24


class NotFitted(ZslkitError, NotFittedError):
    """Caught by code that expects either the kit's error or scikit-learn's."""


class Method(BaseEstimator):
    """A zero-shot classifier. A subclass writes `_fit` and `_scores`.

    Settings are constructor arguments, as in scikit-learn. The four below apply to a subclass
    that does not take them.
    """

    seed: settings.Seed = 0
    device: str = "cpu"
    precision: str = "fp32"
    threads: settings.Count = 1

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        """Learn from scaled rows X [n, d]. y [n] indexes the seen descriptions [s, m]."""
        raise NotImplementedError

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        """Scaled rows [n, d] and scaled descriptions [c, m] -> [n, c], higher is better."""
        raise NotImplementedError

    def _build(self) -> None:
        """Create any `nn.Module` attributes. Runs before `_fit`, and before loading weights."""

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

        Descriptions of classes that have no row in `y` play no part. `unlabeled` rows, and rows
        of the classes named in `novel`, are refused by a method that cannot learn from them.
        """
        started = time.perf_counter()
        self._check_settings()
        rows, table = inputs.matrix(X, "X"), inputs.descriptions(classes)
        seen, labels = np.unique(inputs.positions(y, classes, "y"), return_inverse=True)
        if len(labels) != len(rows):
            raise ZslkitError(f"X has {len(rows)} rows, but y has {len(labels)} labels.")
        if len(seen) < 2:
            raise ZslkitError("y must hold at least two classes.")
        name = type(self).__name__
        if unlabeled is not None:
            raise ZslkitError(f"{name} cannot use unlabeled rows. Fit it without them.")
        if novel is not None and np.isin(inputs.positions([*novel], classes, "novel"), seen).any():
            raise ZslkitError(f"{name} cannot adapt to labelled rows of the novel classes.")

        self.__dict__.pop("fit_seconds_", None)  # so that a refit that fails leaves no half model
        device = hardware.resolve_device(self.device)
        self.precision_ = hardware.resolve_precision(self.precision, device)
        self.n_features_in_ = rows.shape[1]
        self.columns_ = [str(column) for column in classes.columns]
        self.history_: dict[str, list[float]] = {}
        with hardware.isolated(self.seed, device, self.threads):
            self.scaling_, scaled = scaling.fit(rows, table[seen], device)
            self._assemble()
            descriptions = scaling.descriptions(table[seen], self.scaling_)
            self._fit(scaled, torch.as_tensor(labels, device=device), descriptions)
        for module in self._modules().values():
            module.eval().zero_grad()
        self.fit_seconds_ = time.perf_counter() - started
        return self

    def decision_function(self, X: ArrayLike | Tensor, classes: pd.DataFrame) -> np.ndarray:
        """A score for each row and each class, [len(X), len(classes)]. Higher is better."""
        with self._inference():
            return np.concatenate(list(self._score_chunks(X, classes)))

    def predict(self, X: ArrayLike | Tensor, classes: pd.DataFrame) -> np.ndarray:
        """The best label of `classes.index` for each row. `fit` need not have heard of any."""
        with self._inference():
            best = np.concatenate([scores.argmax(1) for scores in self._score_chunks(X, classes)])
        return classes.index.to_numpy()[best]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one safetensors file, for `zslkit.load_model`."""
        self._check_fitted()
        if self._modules() and type(self)._build is Method._build:
            raise ZslkitError(
                f"To be saved, {type(self).__name__} must create its nn.Module attributes in "
                "_build(), so that load_model can create them again."
            )
        params = self.get_params(deep=False)
        state = {name: value for name, value in vars(self).items() if name not in params}
        model_file.write(Path(path), type(self), params, state)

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
        settings.check(type(self), self.get_params(deep=False))

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    @contextmanager
    def _inference(self) -> Iterator[None]:
        self._check_fitted()
        with hardware.isolated(self.seed, self._device(), self.threads), torch.no_grad():
            yield

    def _scaled_chunks(self, X: ArrayLike | Tensor, size: int = scaling.CHUNK) -> Iterator[Tensor]:
        rows = inputs.matrix(X, "X")
        if rows.shape[1] != self.n_features_in_:
            raise ZslkitError(
                f"X has {rows.shape[1]} columns, but the fit had {self.n_features_in_}."
            )
        for start in range(0, len(rows), size):
            yield scaling.features(rows[start : start + size], self.scaling_)

    def _scaled_descriptions(self, classes: pd.DataFrame) -> Tensor:
        return scaling.descriptions(inputs.descriptions(classes, self.columns_), self.scaling_)

    def _score_chunks(self, X: ArrayLike | Tensor, classes: pd.DataFrame) -> Iterator[np.ndarray]:
        descriptions = self._scaled_descriptions(classes)
        size = min(scaling.CHUNK, max(1, SCORES_PER_CHUNK // len(descriptions)))
        for rows in self._scaled_chunks(X, size):
            scores = self._scores(rows, descriptions)
            if scores.shape != (len(rows), len(descriptions)):
                raise ZslkitError(
                    f"{type(self).__name__}._scores must return [rows, classes], here "
                    f"{[len(rows), len(descriptions)]}, not {list(scores.shape)}."
                )
            if not scores.isfinite().all():
                raise ZslkitError(
                    f"{type(self).__name__} gives NaN or infinite scores: its fit diverged."
                )
            yield scores.float().cpu().numpy()
