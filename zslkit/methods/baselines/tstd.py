"""TSTD: a dictionary joins images and descriptions, and then trains on its own surest guesses.

Yu, Ji, Li, Guo, Zhang, Ling and Wu, "Transductive Zero-Shot Learning with a Self-Training
Dictionary Approach", IEEE Transactions on Cybernetics, 2018. With a code C for each row, atoms D
no longer than 1, and descriptions A, the two stages minimise by turns:

    seen rows:        ‖X - C D‖² + α ‖C (A V)ᵀ - Y‖² + β ‖A V‖² + ‖C‖²
    unlabelled rows:  ‖X - C D‖² + λ ‖C - A V‖² + μ ‖D - D_before‖²

The first stage alone is the paper's inductive model, JEDM. The second runs four times, on a
growing share of the rows that each class has won. As in the authors' code, the rows are first
reduced by PCA, ‖C‖² is added, and the step for V has a ridge on the side of the descriptions.

Ours: the score is the cosine between x and a V D, where that code scales each class's scores over
the test set. We report the last round, and it the best on the test set. Atoms that are too long
are shortened, with no ADMM. Validation chose 768 atoms, λ = 1 and μ = 0.1. That code has 100 atoms.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from zslkit.estimator.inputs import Novel
from zslkit.estimator.parameters import Count, Positive
from zslkit.maths.least_squares import solve_ridge
from zslkit.methods.baselines.shared.closed_form import DECADES, ClosedForm, Solve

SHARES = (0.4, 0.6, 0.8, 1.0)
SEEN_STEPS, ROUND_STEPS = 20, 4


class TSTD(ClosedForm):
    """A dictionary that self-trains on unlabelled rows (Yu et al., 2018). It is transductive.

    A parameter left at None is chosen inside `fit`, on held-out seen classes.

    Parameters:
        atoms: The size of the dictionary, and the number of dimensions that PCA keeps.
        class_weight: α, on the classification of the codes.
        penalty: β / α, the ridge penalty on the side of the codes.
        description_penalty: The one on the side of the descriptions.
        code_weight: λ, which pulls a code toward that of its guessed class.
        inertia: μ, which keeps the dictionary near the one before.

    Attributes:
        basis_: The PCA, [features, atoms].
        dictionary_: D, with an atom in each row.
        map_: V, from descriptions to codes.
    """

    atoms: Count = 768
    class_weight: Positive = 0.1
    penalty: Positive | None = None
    description_penalty: Positive | None = None
    code_weight: Positive = 1.0
    inertia: Positive = 0.1

    # The choice scores the first stage alone. Penalties of 10 can tie there, and then make
    # self-training lose accuracy.
    _grid = {"penalty": DECADES[2:4], "description_penalty": DECADES[2:4]}
    takes_seen_unlabeled = False
    traits = replace(
        ClosedForm.traits, uses_unlabeled=True, later_parameters=("code_weight", "inertia")
    )

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        adapting = {"inertia": (1e-3, 1e3), "code_weight": (0.1, 100.0)}
        return self.search_space | (adapting if "transductive" in setting else {})

    def _solver(self, X: Tensor, y: Tensor, descriptions: Tensor) -> Solve:
        """Every C is [X, Y] M for some M, so the steps need only the Gram matrix of [X, Y]."""
        self.basis_ = torch.svd_lowrank(X, min(self.atoms, *X.shape), niter=4)[2]
        both = torch.cat([self._unit(X) @ self.basis_, one_hot(y, len(descriptions))], 1).double()
        gram, k, A = both.T @ both, self.basis_.shape[1], descriptions.double()

        def solve(penalty: float, description_penalty: float) -> None:
            inverse = solve_ridge(A @ A.T, description_penalty, A)
            M, alpha = torch.eye(len(gram), k).to(gram), self.class_weight
            for _ in range(SEEN_STEPS):
                products = M.T @ gram  # Cᵀ [X, Y]
                own = products @ M  # Cᵀ C
                V = inverse.T @ solve_ridge(own, penalty, products[:, k:]).T
                D, codes = solve_ridge(own, 1e-6, products[:, :k]).renorm(2, 0, 1), A @ V
                pull = torch.cat([D, alpha * codes.T], 1)
                M = solve_ridge(D @ D.T + alpha * codes.T @ codes, 1, pull).T
            self.dictionary_, self.map_ = D.float(), V.float()

        return solve

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        if len(novel.X):
            super()._adapt(X, y, descriptions, novel)
        rows, codes = self._unit(novel.unlabeled) @ self.basis_, novel.descriptions @ self.map_
        for share in SHARES if len(rows) else ():
            kept, labels = _surest(self._scores(novel.unlabeled, novel.descriptions), share)
            own, D, weight = rows[kept], self.dictionary_, self.code_weight
            before = self.inertia * D
            for _ in range(ROUND_STEPS):
                C = solve_ridge(D @ D.T, weight, (own @ D.T + weight * codes[labels]).T).T
                D = solve_ridge(C.T @ C, self.inertia, C.T @ own + before)
            self.dictionary_ = D

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        return normalize(X @ self.basis_) @ normalize(descriptions @ self.map_ @ self.dictionary_).T


def _surest(scores: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """The rows that are among the best `share` of those won by their class, and those classes."""
    best, labels = scores.max(1)
    order = best.argsort(descending=True, stable=True)
    won = one_hot(labels[order], scores.shape[1])
    kept = order[(won * (won.cumsum(0) <= share * won.sum(0))).any(1)]
    return kept, labels[kept]
