"""The settings: what a method may see, which classes it chooses among, and how it is scored.

Test labels are read to draw the shots, which leave the test set, and otherwise in `score` alone,
after the model has ranked the candidates.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from zslkit.data import audit
from zslkit.data.dataset import Dataset
from zslkit.errors import Unsupported, ZslkitError, suggest
from zslkit.estimator import scoring, stages, state
from zslkit.estimator.base import Method
from zslkit.estimator.inputs import FitData
from zslkit.estimator.rows import Rows
from zslkit.maths import metrics, seen_unseen
from zslkit.protocol.records import CALIBRATED
from zslkit.training import loop

SETTINGS = ("zsl", "gzsl", "transductive", "transductive-gzsl")
METRIC_NAMES = {
    "top1": "Top-1",
    "top1_per_image": "Top-1 per image",
    "top5": "Top-5",
    "unseen": "U",
    "seen": "S",
    "harmonic": "H",
    "ausuc": "AUSUC",
}
HEADINGS = METRIC_NAMES | {new: f"{METRIC_NAMES[old]} cal." for old, new in CALIBRATED.items()}


@dataclass(frozen=True)
class Task:
    """One setting on one split. On validation, `data` holds no test row in any of its parts."""

    origin: Dataset
    data: Dataset
    """`origin`, or its `validation()`."""
    setting: str
    on: str
    shots: int = 0
    seed: int = 0
    """Draws the shots."""
    peeks: bool = False
    """Whether the model is also scored after every epoch: a diagnostic, which no table takes."""

    @classmethod
    def of(cls, data: Dataset, setting: str, on: str, shots: int = 0) -> "Task":
        if setting not in SETTINGS:
            raise ZslkitError(f'There is no setting "{setting}". {suggest(setting, SETTINGS)}')
        if on not in ("test", "validation"):
            raise ZslkitError(f'on must be "test" or "validation", not "{on}".')
        if not isinstance(shots, Integral) or shots < 0:
            raise ZslkitError(f"shots must be a whole number, 0 or more, not {shots!r}.")
        data.check()
        split = data.validation() if on == "validation" else data
        task = cls(data, split, setting, on, int(shots))
        if task.generalized and not len(split.test_seen):
            raise Unsupported(
                f"{data.label} has no test rows of seen classes, which {setting} needs."
            )
        sizes = pd.Series(data.y[split.test_unseen]).value_counts()
        if shots >= sizes.min():
            raise Unsupported(
                f'{data.label} allows at most {sizes.min() - 1} shots: "{sizes.idxmin()}" has '
                f"{sizes.min()} rows, and one must be left to test."
            )
        scored = np.union1d(task.rows, split.test_unseen)
        audit.require_valid(split, scored, split.seen.union(split.unseen))
        return task

    def draw(self, seed: int) -> "Task":
        """The task of one run. Every method gets the same shots under the same seed."""
        return replace(self, seed=seed) if self.shots else self

    @property
    def name(self) -> str:
        return f"{self.shots}-shot {self.setting}" if self.shots else self.setting

    @property
    def generalized(self) -> bool:
        return "gzsl" in self.setting

    @property
    def transductive(self) -> bool:
        return "transductive" in self.setting

    @property
    def metrics(self) -> list[str]:
        generalized = ["unseen", "seen", "harmonic", "ausuc"]
        return generalized if self.generalized else ["top1", "top1_per_image", "top5"]

    @property
    def metric(self) -> str:
        """The one that tuning and comparisons go by."""
        return "harmonic" if self.generalized else "top1"

    def adapts(self, method: Method) -> bool:
        """Whether anything follows the inductive stage. An offset matters only in gzsl."""
        calibrates = method.calibrate and self.generalized
        return calibrates or self.shots > 0 or self.transductive

    @cached_property
    def shot_rows(self) -> np.ndarray:
        """`shots` rows of each unseen class. A larger number includes those of a smaller one."""
        rows = np.random.default_rng(self.seed).permutation(np.sort(self.data.test_unseen))
        rank = pd.Series(rows).groupby(self.data.y[rows]).cumcount().to_numpy()
        return np.sort(rows[rank < self.shots])

    @cached_property
    def rows(self) -> np.ndarray:
        """The rows to predict, in the order of the feature file."""
        rows = np.setdiff1d(self.data.test_unseen, self.shot_rows)
        return np.union1d(rows, self.data.test_seen) if self.generalized else rows

    @cached_property
    def candidates(self) -> pd.DataFrame:
        labels = self.data.unseen
        if self.generalized:
            labels = labels.append(self.data.seen)
        return self.data.classes[self.data.classes.index.isin(labels)]

    def check(self, method: Method) -> None:
        if method.needs_shared_space:
            audit.require_shared_space(self.data, method.display_name)
        method.check_task(self.shots > 0, self.transductive, tuple(self.data.classes))

    def fit(self, method: Method) -> Method:
        """The inductive stage, which is the same in every setting."""
        data, rows = self.data, self.data.train
        seen = FitData.of(Rows(data.X, rows), data.y[rows], data.classes.loc[data.seen])
        return stages.fit_inductive(method, seen)

    def adapt(self, model: Method) -> Method:
        """A copy of an inductive model, adapted to any shots or unlabelled rows, and calibrated."""
        if not self.adapts(model):
            return model
        data, rows = self.data, np.concatenate([self.data.train, self.shot_rows])
        classes = data.classes.loc[data.seen.append(data.unseen)]
        unlabeled = Rows(data.X, self.rows) if self.transductive else None
        whole = FitData.of(Rows(data.X, rows), data.y[rows], classes, unlabeled, data.unseen)
        copy = state.fitted_copy(model)
        return stages.finish(copy, whole, mixed=self.generalized, offset=self.generalized)

    def peek(self, method: Method) -> list[dict[str, float]]:
        """`fit`, and the metrics after each epoch. Copies are scored, so the fit is unchanged."""
        by_epoch = []

        def score_epoch() -> None:
            loop.after_epoch.set(None)  # scoring may train a softmax
            by_epoch.append(self.score(state.fitted_copy(method))["metrics"])
            loop.after_epoch.set(score_epoch)

        token = loop.after_epoch.set(score_epoch)
        try:
            self.fit(method)
        finally:
            loop.after_epoch.reset(token)
        return by_epoch

    def score(self, model: Method) -> dict[str, Any]:
        """Metrics, accuracy by class, and each row's prediction as a position in `candidates`."""
        candidates, rows = self.candidates, self.rows
        is_seen, best = candidates.index.isin(self.data.seen), []

        def rank(decisions: np.ndarray) -> np.ndarray:
            if self.generalized:
                best.append(seen_unseen.best_seen_and_unseen(decisions, is_seen))
            return metrics.best(decisions, 5)

        if self.setting == "transductive" and model.pool_scores_ is not None:
            ranked = rank(model.pool_scores_[candidates.index].to_numpy())
        else:
            chunks = scoring.map_scores(model, rank, Rows(self.data.X, rows), candidates)
            ranked = np.concatenate(chunks)
        extras: dict[str, Any] = {}
        true = candidates.index.get_indexer(self.data.y[rows])
        correct, in_five = ranked[:, 0] == true, (ranked == true[:, None]).any(1)
        scores = {
            name: metrics.mean_class_accuracy(correct[part], true[part])
            for name, part in self._parts().items()
        }

        def by_class(hits: np.ndarray) -> dict[str, float]:
            accuracy = metrics.per_class_accuracy(hits, true)
            return {str(candidates.index[c]): value for c, value in accuracy.items()}

        if self.generalized:
            scores["harmonic"] = metrics.harmonic_mean(scores["unseen"], scores["seen"])
            by_row = np.concatenate(best), true, ~is_seen[true]
            curve = seen_unseen.curve(*by_row)
            scores["ausuc"] = curve.area()
            areas = by_class(seen_unseen.area_by_row(*by_row))
            extras = {"curve": curve.thinned(), "per_class_ausuc": areas}
        else:
            scores["top1_per_image"] = float(100 * correct.mean())
            scores["top5"] = metrics.mean_class_accuracy(in_five, true)
        return {
            "metrics": scores,
            "per_class": by_class(correct),
            "per_class_top5": by_class(in_five),
            "predicted": ranked[:, 0].tolist(),
            **extras,
        }

    def at_chance(self, scores: dict[str, float], wholly: bool = False) -> tuple[str, str] | None:
        """Like `Method.training_failure`, if guessing could have given one of the `scores`.

        A model that has learned may still give every row to a seen class. With `wholly`, that
        does not count.
        """
        true, count = self.data.y[self.rows], len(self.candidates)
        ceilings = {k: metrics.chance_ceiling(true[v], count) for k, v in self._parts().items()}
        low = [METRIC_NAMES[name] for name in ceilings if scores[name] <= ceilings[name]]
        if len(low) < (len(ceilings) if wholly else 1):
            return None
        how = f"for {' and '.join(low)}, guessing gives {100 / count:.1f}. Check the loss history"
        return "scores at chance level", f"{how}, and that each description belongs to its class."

    def _parts(self) -> dict[str, np.ndarray]:
        """The class-averaged metrics, each with its mask over `rows`."""
        unseen = np.isin(self.rows, self.data.test_unseen)
        return {"unseen": unseen, "seen": ~unseen} if self.generalized else {"top1": unseen}
