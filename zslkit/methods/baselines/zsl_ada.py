"""ZSL-ADA: networks give each class a Gaussian, and a cycle GAN moves it to the unlabelled rows.

Khare, Mahajan, Bharadhwaj, Verma and Rai, "A Generative Framework for Zero-Shot Learning with
Adversarial Domain Adaptation", WACV 2020. The first stage maximises the likelihood of the seen rows
under N(f(a), 1 / (0.5 + sigmoid(g(a)))). The second learns one map from samples of the novel
classes to the unlabelled rows, and one back. For each direction:

    critic:  D(mapped) - D(real) + cross-entropy of its classifier on real, with clipped weights
    map:     -D(mapped) + cross-entropy on mapped + cycle ‖back(mapped) - source‖₁
             + identity ‖map(real) - real‖₁

The authors predict by the classifier of the unlabelled rows' critic, or by the mapped means. Ours
is the classifier, which was better on validation classes.

Ours: the rows are reduced to whitened principal components, and an unlabelled row's class is
guessed again in each round, from the mapped means. Without those two the GAN gained nothing. The
networks have one narrower hidden layer, and a map adds to its input. A critic takes one step for
each of the maps', not five, is clipped at 0.1, and learns no class from mapped rows. The
maps' cross-entropy has a weight of 1, where the authors' code scales it by 1e-6.
"""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, l1_loss, linear, pad

from zslkit.estimator.inputs import Candidates, Novel, Scorer
from zslkit.estimator.parameters import BatchSize, Count, Positive, Rate, Weight
from zslkit.maths.gaussians import Gaussian, log_density
from zslkit.methods.baselines.shared.networks import NeuralBaseline, mlp
from zslkit.training.loop import Objective, Terms, train

CLIP, VARIANCE_FLOOR = 0.1, 0.1
ROUND_STEPS, FIXED_ROUNDS, SAMPLES = 10, 5, 30  # the first guesses stand for FIXED_ROUNDS


class ZSLADA(NeuralBaseline):
    """Class Gaussians with adversarial domain adaptation (Khare et al., 2020). It is transductive.

    Parameters:
        components: The number of dimensions that PCA keeps.
        hidden: The width of the hidden layers of f and g. The GAN's have a quarter of it.
        dropout: The share of their hidden units that is dropped in training.
        adapt_rounds: Rounds of ten steps on unlabelled rows.
        adapt_lr: The learning rate in those rounds.
        cycle_weight: The factor on the cycle loss. The identity loss has half of it.

    Attributes:
        basis_: The whitening PCA, [features, components].
        classifier_: After unlabelled rows, the weights of the classifier of the novel classes.
    """

    components: Count = 128
    hidden: Count = 1024
    dropout: Rate = 0.5
    epochs: Count = 25
    batch_size: BatchSize = 256
    lr: Positive = 2e-3
    adapt_rounds: Count = 60
    adapt_lr: Positive = 3e-3
    cycle_weight: Weight = 1.0

    search_space = {"lr": (1e-4, 5e-3), "epochs": (5, 40), "dropout": (0.0, 0.7)}
    takes_seen_unlabeled = False
    traits = replace(
        NeuralBaseline.traits,
        uses_unlabeled=True,
        later_parameters=("adapt_rounds", "adapt_lr", "cycle_weight"),
    )
    display_name = "ZSL-ADA"

    def search_space_for(self, setting: str, shots: int) -> dict[str, Any]:
        adapting = {"adapt_lr": (3e-4, 1e-2), "cycle_weight": (0.1, 10.0)}
        return self.search_space | (adapting if "transductive" in setting else {})

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        sizes = attributes, self.hidden, min(self.components, features)
        return {name: mlp(*sizes, self.dropout) for name in ("means", "precisions")}

    def _classes(self, descriptions: Tensor) -> Gaussian:
        table = descriptions * descriptions.shape[1] ** 0.5
        precision = 0.5 + self.networks_("precisions", table).sigmoid()
        return Gaussian(self.networks_("means", table), -precision.log())

    def _fit(self, X: Tensor, y: Tensor, descriptions: Tensor) -> None:
        width = min(self.components, X.shape[1])
        _, spread, axes = torch.svd_lowrank(X, min(width, len(X)), niter=4)
        basis = axes / (spread.square() / len(X) + VARIANCE_FLOOR).sqrt()
        self.basis_, self.classifier_ = pad(basis, (0, width - len(spread))), dict[str, Tensor]()
        super()._fit(X @ self.basis_, y, descriptions)

    def _loss_terms(self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float) -> Terms:
        mean, log_var = (part[y] for part in self._classes(descriptions))
        return {"likelihood": ((X - mean).square() * (-log_var).exp() + log_var).mean() / 2}

    def _adapt(self, X: Tensor, y: Tensor, descriptions: Tensor, novel: Novel) -> None:
        if len(novel.X):
            super()._adapt(X, y, descriptions, novel)
        if len(novel.unlabeled):
            self.networks_.eval()
            with torch.no_grad():
                classes = self._classes(novel.descriptions)
            critic = self._align(novel.unlabeled @ self.basis_, classes).critic
            self.classifier_ = dict(critic.state_dict())

    def _align(self, pool: Tensor, classes: Gaussian) -> "Domain":
        """Train the cycle GAN, and return the side of the unlabelled rows."""
        (count, width), hidden = classes.mean.shape, math.ceil(self.hidden / 4)
        rows, samples = (Domain(width, hidden, count).to(pool.device) for _ in range(2))
        guessed, rounds = log_density(pool, classes).argmax(1), iter(range(self.adapt_rounds))

        @torch.no_grad()
        def start_round() -> list[Tensor]:
            if next(rounds) >= FIXED_ROUNDS:
                means = torch.stack([rows(classes.sample()) for _ in range(SAMPLES)]).mean(0)
                guessed.copy_(log_density(pool, classes._replace(mean=means)).argmax(1))
            shape = ROUND_STEPS, self.batch_size // 2
            draws = [torch.randint(among, shape) for among in (len(pool), count)]
            return list(torch.stack(draws, dim=2).to(pool.device))

        def objective(name: str, loss: Any, *networks: nn.Module) -> Objective:
            def terms(batch: Tensor, progress: float) -> Terms:
                picks, labels = batch.T
                drawn = Gaussian(classes.mean[labels], classes.log_var[labels]).sample()
                one, other = (rows, pool[picks], guessed[picks]), (samples, drawn, labels)
                return {name: loss(one, other) + loss(other, one)}

            weights = nn.ModuleList(networks).parameters()
            return Objective(
                [{"params": weights, "lr": self.adapt_lr, "betas": (0.5, 0.999)}], terms
            )

        self.adapt_history_ = train(
            [
                objective("critics", self._critic_loss, rows.critic, samples.critic),
                objective("maps", self._map_loss, rows.shift, samples.shift),
            ],
            start_round,
            epochs=self.adapt_rounds,
            schedule=self.schedule,
            name=f"{self.display_name} adapting, seed {self.seed}",
        )
        return rows

    def _critic_loss(self, target: "Side", source: "Side") -> Tensor:
        domain, real, labels = target
        verdict, scores = domain.judge(real)
        return domain.judge(domain(source[1]).detach())[0] - verdict + cross_entropy(scores, labels)

    def _map_loss(self, target: "Side", source: "Side") -> Tensor:
        (domain, real, _), (back, rows, labels) = target, source
        mapped = domain(rows)
        verdict, scores = domain.judge(mapped)
        kept = l1_loss(back(mapped), rows) + l1_loss(domain(real), real) / 2
        return cross_entropy(scores, labels) - verdict + self.cycle_weight * kept

    def _scorer(self, candidates: Candidates) -> Scorer:
        """The classifier shares out the density that the first stage gives the novel classes."""
        classes = self._classes(candidates.descriptions)
        if not self.classifier_:
            return lambda X: log_density(X @ self.basis_, classes)
        novel, own = self._classes(self.novel_descriptions_), self.classifier_
        places = candidates.as_novel

        def scores(X: Tensor) -> Tensor:
            X = X @ self.basis_
            hidden = linear(X, own["0.weight"], own["0.bias"]).relu()
            shares = linear(hidden, own["3.weight"], own["3.bias"])[:, 1:].log_softmax(1)
            adapted = shares + log_density(X, novel).logsumexp(1, keepdim=True)
            return adapted[:, places].where(places >= 0, log_density(X, classes))

        return scores


class Domain(nn.Module):
    """Calling it maps rows into this domain. Its critic gives a verdict, and then class scores."""

    def __init__(self, features: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.shift = mlp(features, hidden, features, 0)
        self.critic = mlp(features, hidden, 1 + classes, 0)

    def forward(self, X: Tensor) -> Tensor:
        return X + self.shift(X)

    def judge(self, X: Tensor) -> tuple[Tensor, Tensor]:
        for weight in self.critic.parameters():
            weight.data.clamp_(-CLIP, CLIP)
        outputs = self.critic(X)
        return outputs[:, 0].mean(), outputs[:, 1:]


Side = tuple[Domain, Tensor, Tensor]
"""A domain, a batch of its own rows, and their classes."""
