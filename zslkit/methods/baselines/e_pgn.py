"""E-PGN: a network generates each class's prototype, trained in episodes that hold classes out.

Yu, Ji, Han and Zhang, "Episode-Based Prototype Generating Network for Zero-Shot Learning", CVPR
2020. G maps a description to features, and F maps features to a description:

    support classes:   ‖G(a) - x‖² + ‖F(x) - a‖², each a mean over its dimensions,
                       + softmax cross-entropy on x · G(A), and on F(x) · A,
                       + a Wasserstein GAN, whose critic tells (x, a) from (G(a), F(x))
    refining classes:  softmax cross-entropy on -‖x - G(A)‖², at a tenth of the learning rate

A row goes to the nearest prototype. Each epoch is an episode, with another fifteenth of the seen
classes to refine on, as the authors have on CUB.

Ours: the refining steps alternate with the others, and do not follow them. The networks are
narrower than 1,800 units, and end in no ReLU, since their targets are centred. The critic takes one
step for each of theirs, and training drops some of the features. The authors' code has a
logarithmic GAN loss with no gradient penalty, and gives it a step of its own. Ours is the
Wasserstein loss with a penalty, which joins the other terms with a weight of 0.001.
"""

import math
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from zslkit.estimator.parameters import BatchSize, Count, Positive, Rate, Weight
from zslkit.maths.dropout import dropout
from zslkit.methods.baselines.shared.networks import NeuralBaseline, mlp
from zslkit.methods.baselines.shared.wasserstein import gradient_penalty
from zslkit.training.loop import Objective, Terms, train

REFINING_SHARE, REFINING_LR_FACTOR, GRADIENT_WEIGHT = 1 / 15, 0.1, 10.0


class EPGN(NeuralBaseline):
    """Prototypes generated from descriptions, trained in episodes (Yu et al., 2020).

    Parameters:
        hidden: The width of the hidden layers of G and F. The critic has a quarter of it.
        scale: The factor on the products and the squared distances, which are means over features.
        adversarial_weight: The factor on the critic's verdict, in the loss of G and F.
        dropout: The share of features that is dropped in training.
    """

    hidden: Count = 1024
    scale: Positive = 50.0
    adversarial_weight: Weight = 0.001
    dropout: Rate = 0.5
    epochs: Count = 15
    batch_size: BatchSize = 128
    lr: Positive = 3e-4

    search_space = {"lr": (5e-5, 2e-3), "epochs": (5, 30), "scale": (10.0, 200.0)}
    display_name = "E-PGN"

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        G, F = (
            mlp(attributes, self.hidden, features, 0),
            mlp(features, self.hidden, attributes, 0.2),
        )
        G[1], F[1] = nn.Tanh(), nn.Tanh()
        critic = mlp(features + attributes, math.ceil(self.hidden / 4), 1, 0)
        return {"prototypes": G, "descriptions": F, "critic": critic}

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        labels, places, steps = y.cpu(), y, math.ceil(len(X) / self.batch_size)
        support = refining = descriptions
        made = X[:0]

        def episode() -> list[Tensor]:
            """Each batch has a support row beside a refining one."""
            nonlocal support, refining, places
            parts = _divide(len(descriptions))
            support, refining = (descriptions[part.to(y.device)] for part in parts)
            places = torch.stack([part.cumsum(0)[labels] - 1 for part in parts], 1).to(y.device)
            pools = [part[labels].nonzero()[:, 0] for part in parts]
            draws = [pool[torch.randint(len(pool), (steps, self.batch_size))] for pool in pools]
            return list(torch.stack(draws, dim=2).to(y.device))

        def support_terms(batch: Tensor, progress: float) -> Terms:
            nonlocal made
            terms, made = self._support_terms(X[batch[:, 0]], places[batch[:, 0], 0], support)
            return terms

        def critic_terms(batch: Tensor, progress: float) -> Terms:
            own = self._stretched(descriptions[y[batch[:, 0]]])
            return self._critic_terms(torch.cat([X[batch[:, 0]], own], dim=1), made)

        def refining_terms(batch: Tensor, progress: float) -> Terms:
            scores = self._scores(X[batch[:, 1]], refining)
            return {"refining": cross_entropy(scores, places[batch[:, 1], 1])}

        objectives = [
            Objective([self._group(self.lr, "prototypes", "descriptions")], support_terms),
            Objective([self._group(self.lr, "critic")], critic_terms),
            Objective([self._group(self.lr * REFINING_LR_FACTOR, "prototypes")], refining_terms),
        ]
        name = f"{self.display_name}, seed {self.seed}"
        self.history_ = train(
            objectives, episode, epochs=self.epochs, schedule=self.schedule, name=name
        )

    def _support_terms(self, X: Tensor, y: Tensor, descriptions: Tensor) -> tuple[Terms, Tensor]:
        """The loss of G and F, and the pairs that they made."""
        A, rows = self._stretched(descriptions), dropout(X, self.dropout)
        prototypes, inferred = self.networks_("prototypes", A), self.networks_("descriptions", rows)
        products = [rows @ prototypes.T / X.shape[1], inferred @ A.T / A.shape[1]]
        made = torch.cat([prototypes[y], inferred], dim=1)
        return {
            "regression": mse_loss(prototypes[y], X) + mse_loss(inferred, A[y]),
            "softmax": torch.stack([cross_entropy(self.scale * p, y) for p in products]).sum(),
            "generator": -self.adversarial_weight * self.networks_("critic", made).mean(),
        }, made.detach()

    def _critic_terms(self, real: Tensor, made: Tensor) -> Terms:
        critic = partial(self.networks_, "critic")
        penalty = gradient_penalty(critic, real, made)
        return {
            "critic": (critic(made) - critic(real)).mean(),
            "gradient": GRADIENT_WEIGHT * penalty,
        }

    def _scores(self, X: Tensor, descriptions: Tensor) -> Tensor:
        """-‖x - G(a)‖² / 2, without the term that all classes share."""
        prototypes = self.networks_("prototypes", self._stretched(descriptions))
        return self.scale / X.shape[1] * (X @ prototypes.T - prototypes.square().sum(1) / 2)

    def _stretched(self, descriptions: Tensor) -> Tensor:
        """With entries as large as the features'."""
        return descriptions * descriptions.shape[1] ** 0.5


def _divide(classes: int) -> tuple[Tensor, Tensor]:
    """Masks of the support and the refining classes. Under four classes must serve as both."""
    held = torch.randperm(classes) < max(2, round(classes * REFINING_SHARE))
    return (~held, held) if classes >= 4 else (torch.ones_like(held), held)
