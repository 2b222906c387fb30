"""The few-shot baseline of VZSL Figure 3: a multiclass SVM that knows only the shots.

The paper names no kernel or parameter. This one is linear and one-against-the-rest, on the same
scaled features as every other method, with C chosen by cross-validation among the shots.
"""

import math
import warnings

import numpy as np
import torch
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits
from torch import Tensor

from zslkit.errors import Unsupported
from zslkit.estimator.base import Method
from zslkit.estimator.inputs import Candidates, Novel, Scorer
from zslkit.estimator.parameters import Positive, Seed
from zslkit.estimator.traits import Traits

GRID = [0.1, 1.0, 10.0]  # for rows of about unit length
FOLDS, ENOUGH_ROWS = 3, 250  # further folds are left out once that many rows were scored


class SVM(Method):
    """A linear SVM on the shots alone. It ignores descriptions, and so needs shots.

    Parameters:
        C: The penalty. With None, cross-validation chooses it, or it is 1 for a single shot.

    Attributes:
        C_: The penalty that was used.
        weights_: The weights of each class, with its bias in the last column.
        labels_: The classes that had shots.
    """

    C: Positive | None = None
    seed: Seed = 0

    traits = Traits(uses_unlabeled=False, needs_shots=True, tunes_itself=True, sorts_rows=True)

    def check_task(self, shots: bool, unlabeled: bool, columns: tuple[str, ...] = ()) -> None:
        super().check_task(shots, unlabeled)
        if self.calibrate:
            raise Unsupported("SVM cannot score seen classes, so it has nothing to calibrate.")
        if not shots:
            raise Unsupported(
                "SVM ignores descriptions, so it needs labelled rows of the novel classes: set "
                "shots, or name those classes in novel."
            )

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        """The seen classes give it only the scaling of the features."""

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        length = self.n_features_in_**0.5
        rows, labels = novel.X.double().numpy() / length, novel.y.numpy()
        present, counts = np.unique(labels, return_counts=True)
        if len(present) < 2:
            raise Unsupported("SVM needs labelled rows of at least two novel classes.")
        svm = LinearSVC(
            C=self.C or 1.0, dual=True, tol=0.01, max_iter=10_000, random_state=self.seed
        )
        with threadpool_limits(self.threads), warnings.catch_warnings():
            # With one row a class, scikit-learn suspects that the labels are a regression's.
            warnings.filterwarnings("ignore", "The number of unique classes")
            if self.C is None and counts.min() > 1:
                count = min(FOLDS, counts.min())
                every = StratifiedKFold(count).split(rows, labels)
                folds = list(every)[: math.ceil(count * ENOUGH_ROWS / len(rows))]
                svm = GridSearchCV(svm, {"C": GRID}, cv=folds).fit(rows, labels).best_estimator_
            else:
                svm.fit(rows, labels)
        weights = torch.tensor(np.column_stack([svm.coef_ / length, svm.intercept_])).float()
        self.weights_ = torch.cat([-weights, weights]) if len(present) == 2 else weights
        self.labels_ = [self.novel_labels_[position] for position in present]
        self.C_ = svm.C

    def _scorer(self, candidates: Candidates) -> Scorer:
        rows = {label: row for row, label in enumerate(self.labels_)}
        if unknown := [label for label in candidates.labels if label not in rows]:
            raise Unsupported(
                f'SVM can choose only among classes that it had shots of, and "{unknown[0]}" is '
                "not one."
            )
        weights = self.weights_[[rows[label] for label in candidates.labels]]
        return lambda X: X @ weights[:, :-1].T + weights[:, -1]
