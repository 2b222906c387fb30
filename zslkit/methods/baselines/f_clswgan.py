"""f-CLSWGAN: a conditional Wasserstein GAN makes up features of the unseen classes.

Xian, Lorenz, Schiele and Akata, "Feature Generating Networks for Zero-Shot Learning", CVPR 2018.
With x' = G(z, a), and x̂ a random point between x and x':

    critic:     D(x', a) - D(x, a) + λ (‖∇ D(x̂, a)‖ - 1)²
    generator:  -D(x', a) - β log p(y | x')

To suit a CPU, the networks are narrower than the paper's 4,096 units, and both learn in every
step, not five to one. In so few steps the paper's critic, which only has the description beside
x, hardly learns to use it. So here it sets the output weights too, as in Miyato and Koyama (2018):

    D(x, a) = v(a) · LeakyReLU(W x + u(a)),    with u and v affine

The classifier p learns from real rows alongside, not beforehand. The generator has weight decay,
and ends in no ReLU, since the features are centred.

So small a generator finds a class's mean, but only a few of the directions in which its rows vary.
For the softmax, each made-up row therefore borrows a real row's deviation from its own class mean.
`borrowed_spread=0` turns that off, and scored lower on CUB's validation classes.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, leaky_relu, linear

from zslkit.estimator.inputs import Candidates
from zslkit.estimator.parameters import BatchSize, Count, Positive, Rate, Weight
from zslkit.maths.class_means import class_sums
from zslkit.methods.baselines.shared.generator import Generator
from zslkit.training import softmax
from zslkit.training.neural import mlp

LEAK = 0.2


@dataclass(kw_only=True, repr=False, eq=False)
class FCLSWGAN(Generator):
    """Features made up by a Wasserstein GAN with a classification loss (Xian et al., 2018).

    `latent` is the size of the noise, `gradient_weight` is λ, and `class_weight` β.
    """

    hidden: Count = 1024
    latent: Count = 256
    dropout: Rate = 0.0
    gradient_weight: Positive = 10.0
    class_weight: Weight = 0.1
    weight_decay: Weight = 4.0
    epochs: Count = 30
    batch_size: BatchSize = 128
    lr: Positive = 2e-3
    borrowed_spread: Weight = 1.0
    samples: Count = 150
    ratio: Positive = 8.0

    search_space: ClassVar[dict[str, Any]] = {
        "lr": (3e-4, 4e-3),
        "epochs": (10, 60),
        "class_weight": (0.01, 3.0),
        "weight_decay": (0.3, 10.0),
    }
    _later_settings = (*Generator._later_settings, "borrowed_spread")
    _printed_name = "f-CLSWGAN"

    def _networks(self, features: int, attributes: int) -> dict[str, nn.Module]:
        generator = mlp(self.latent + attributes, self.hidden, features, self.dropout)
        generator[1] = nn.LeakyReLU(LEAK)
        return {
            "generator": generator,
            "critic_rows": nn.Linear(features, self.hidden, bias=False),  # W
            "critic_classes": nn.Linear(attributes, 2 * self.hidden),  # u(a) and v(a)
            "classifier": nn.Linear(features, len(self.seen_labels_) + len(self.novel_labels_)),
        }

    def _groups(self, lr: float) -> list[dict[str, Any]]:
        shared = {"lr": lr, "beta1": 0.5, "decoupled_weight_decay": True}
        decay = {"generator": self.weight_decay}
        return [
            {"params": network.parameters(), "weight_decay": decay.get(name, 0), **shared}
            for name, network in self.networks_.items()
        ]

    def _labelled_terms(
        self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float
    ) -> dict[str, Tensor]:
        """Each term reaches the weights of one network alone, so one optimiser serves all."""
        fake = self._generate(descriptions[y])
        u, v = self._forward("critic_classes", self._condition(descriptions[y])).chunk(2, dim=1)
        hidden = u + self._forward("critic_rows", torch.stack([X, fake.detach()]))
        on_real, on_fake = (leaky_relu(hidden, LEAK) * v).sum(2)

        def gradient(units: Tensor) -> Tensor:
            """Of D with respect to x, in closed form: autograd would need two more passes."""
            [W] = self.networks_["critic_rows"].parameters()
            return (torch.where(units > 0, 1.0, LEAK) * v) @ W

        slope = gradient(hidden[0].lerp(hidden[1], torch.rand_like(X[:, :1]))).norm(dim=1)
        # Worth nothing, and yet has the gradient that D(x') has with the critic held still.
        pull = (gradient(hidden[1]).detach() * (fake - fake.detach())).sum(1)
        judge = [weights.detach() for weights in self.networks_["classifier"].parameters()]
        return {
            "critic": (on_fake - on_real).mean(),
            "gradient": self.gradient_weight * (slope - 1).square().mean(),
            "classifier": cross_entropy(self._forward("classifier", X), y),
            "generator": -(on_fake.detach() + pull).mean(),
            "class": self.class_weight * cross_entropy(linear(fake, *judge), y),
        }

    def _generate(self, descriptions: Tensor) -> Tensor:
        noise = torch.randn(len(descriptions), self.latent, device=descriptions.device)
        return self._forward("generator", noise, self._condition(descriptions))

    def _sampler(self, table: Candidates) -> softmax.Draw:
        draw, rows, counts = super()._sampler(table), self.rows_.float(), self.row_counts_
        labels = torch.repeat_interleave(counts)
        deviations = rows - (class_sums(rows, labels, len(counts)) / counts[:, None])[labels]
        shares = self.borrowed_spread * ~table.seen[:, None]
        return lambda y: draw(y) + shares[y] * deviations[torch.randint_like(y, len(rows))]
