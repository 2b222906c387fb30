"""The settings: what a method may see, which classes it chooses among, and how it is scored.

Test labels are read in `score` alone, after the model has ranked the candidates.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitError, suggest
from zslkit.maths import metrics
from zslkit.methods.base import Method

SETTINGS = ("zsl", "gzsl")
METRIC_NAMES = {
    "top1": "Top-1",
    "top1_per_image": "Top-1 per image",
    "top5": "Top-5",
    "unseen": "U",
    "seen": "S",
    "harmonic": "H",
}
CHUNK = 4096  # rows scored at once


@dataclass(frozen=True)
class Task:
    """One setting on one split. On validation, `data` holds no test row in any of its parts."""

    data: Dataset
    setting: str
    on: str

    @classmethod
    def pose(cls, data: Dataset, setting: str, on: str) -> "Task":
        if setting not in SETTINGS:
            raise ZslkitError(f'There is no setting "{setting}". {suggest(setting, SETTINGS)}')
        if on not in ("test", "validation"):
            raise ZslkitError(f'on must be "test" or "validation", not "{on}".')
        task = cls(data.validation() if on == "validation" else data, setting, on)
        if setting == "gzsl" and not len(task.data.test_seen):
            raise ZslkitError(f"{data.name} has no test rows of seen classes, which gzsl needs.")
        task._check_finite()
        return task

    @property
    def rows(self) -> np.ndarray:
        """The rows to predict, in the order of the feature file."""
        if self.setting == "gzsl":
            return np.union1d(self.data.test_unseen, self.data.test_seen)
        return np.sort(self.data.test_unseen)

    @property
    def candidates(self) -> pd.DataFrame:
        labels = self.data.unseen
        if self.setting == "gzsl":
            labels = labels.append(self.data.seen)
        return self.data.classes[self.data.classes.index.isin(labels)]

    def fit(self, method: Method) -> Method:
        """The inductive fit, which is the same in every setting."""
        data = self.data
        return method.fit(data.X[data.train], data.y[data.train], data.classes.loc[data.seen])

    def score(self, model: Method) -> dict[str, Any]:
        """Metrics, accuracy by class, and each row's prediction as a position in `candidates`."""
        candidates, rows = self.candidates, self.rows
        ranked = np.concatenate(
            [
                _best_five(model.decision_function(self.data.X[chunk], candidates))
                for chunk in np.split(rows, range(CHUNK, len(rows), CHUNK))
            ]
        )
        true = candidates.index.get_indexer(self.data.y[rows])
        correct = ranked[:, 0] == true
        scores = {
            name: metrics.mean_class_accuracy(correct[part], true[part])
            for name, part in self._parts().items()
        }
        if self.setting == "gzsl":
            scores["harmonic"] = metrics.harmonic_mean(scores["unseen"], scores["seen"])
        else:
            scores["top1_per_image"] = float(100 * correct.mean())
            scores["top5"] = metrics.mean_class_accuracy((ranked == true[:, None]).any(1), true)
        by_class = metrics.per_class_accuracy(correct, true)
        return {
            "metrics": scores,
            "per_class": {str(candidates.index[c]): value for c, value in by_class.items()},
            "predicted": ranked[:, 0].tolist(),
        }

    def at_chance(self, scores: dict[str, float]) -> list[str]:
        """The metrics among `scores` that guessing could have given."""
        true, count = self.data.y[self.rows], len(self.candidates)
        return [
            name
            for name, part in self._parts().items()
            if scores[name] <= metrics.chance_ceiling(true[part], count)
        ]

    def _parts(self) -> dict[str, np.ndarray]:
        """The class-averaged metrics, each with its mask over `rows`."""
        unseen = np.isin(self.rows, self.data.test_unseen)
        return {"unseen": unseen, "seen": ~unseen} if self.setting == "gzsl" else {"top1": unseen}

    def _check_finite(self) -> None:
        """Checked before any training, and named as in the dataset."""
        data = self.data
        for row in np.union1d(data.train, self.rows):
            if not np.isfinite(data.X[row]).all():
                raise ZslkitError(
                    f"{data.name}'s features have a missing or infinite value in row {row} "
                    "(counted from 0)."
                )
        table = data.classes.loc[data.seen.union(self.candidates.index)]
        if len(bad := table.index[~np.isfinite(table).all(axis=1)]):
            raise ZslkitError(
                f'{data.name}\'s description of "{bad[0]}" has a missing or infinite value.'
            )


def _best_five(scores: np.ndarray) -> np.ndarray:
    """Ties go to the earlier class, as in `predict`."""
    return np.argsort(-scores, axis=1, kind="stable")[:, :5].copy()
