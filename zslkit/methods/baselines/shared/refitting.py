"""Few-shot learning for methods whose papers have none."""

import torch
from torch import Tensor

from zslkit.estimator.base import Method
from zslkit.estimator.inputs import Novel


class Refitting(Method):
    """Given shots, it fits again with their classes among the seen ones."""

    uses_unlabeled = False

    def _refit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        self._build_on_device()
        self._fit(X, y, descriptions)

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        """The shots are repeated until their classes weigh as much as seen ones."""
        present, shot_y = novel.y.unique(return_inverse=True)
        repeats = max(1, round(len(X) / len(descriptions) * len(present) / len(shot_y)))
        first, self.history_ = self.history_, {}
        self._refit(
            torch.cat([X, novel.X.repeat(repeats, 1)]),
            torch.cat([y, shot_y.repeat(repeats) + len(descriptions)]),
            torch.cat([descriptions, novel.descriptions[present]]),
        )
        self.history_, self.adapt_history_ = first, self.history_
