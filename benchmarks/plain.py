"""Both papers as a careful reader would first write them in PyTorch: the yardstick.

A DataLoader, broadcast distances, fp32 and Adam as it comes. The layers, losses, schedule, batch
size and number of steps are the kit's, and are read from the estimator that it is compared with.
Nothing is slowed on purpose: each class is embedded once a step, the rows stay on the device, and
no value is read back during training.
"""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

import zslkit as zk


class PlainDETC(nn.Module):
    def __init__(self, like: zk.DETC, features: int, attributes: int) -> None:
        super().__init__()
        self.like = like
        self.images = nn.Sequential(
            nn.Dropout(like.input_dropout), *self.layers(features, like.dropout)
        )
        self.classes = nn.Sequential(*self.layers(attributes, like.class_dropout))

    def layers(self, inputs: int, dropout: float) -> list[nn.Module]:
        hidden, latent = self.like.hidden, self.like.latent
        return [
            nn.Linear(inputs, hidden),
            nn.BatchNorm1d(hidden),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, 2 * latent),
        ]

    def divergences(self, images: Tensor, classes: Tensor) -> Tensor:
        mean, log_var = images[:, None].chunk(2, dim=2)
        c_mean, c_log_var = classes.chunk(2, dim=1)
        if bound := self.like.log_var_bound:
            log_var, c_log_var = (bound * (v / bound).tanh() for v in (log_var, c_log_var))
        std, c_std = (log_var / 2).exp(), (c_log_var / 2).exp()
        return ((mean - c_mean) ** 2 + (std - c_std) ** 2).sum(2).sqrt()

    def loss(self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float) -> Tensor:
        distances = self.divergences(self.images(X), self.classes(descriptions))
        others = distances.scatter(1, y[:, None], torch.inf)
        hinges = F.relu(distances.gather(1, y[:, None]) - others + self.like.margin)
        if progress < self.like.warmup:
            return hinges.sum(1).mean() / (len(descriptions) - 1)
        return hinges.max(1).values.mean()


class PlainVZSL(nn.Module):
    def __init__(self, like: zk.VZSL, features: int, attributes: int) -> None:
        super().__init__()
        self.like, latent = like, like.latent
        self.images = nn.Sequential(
            nn.Dropout(like.input_dropout), *self.layers(features, 2 * latent)
        )
        self.decoder = nn.Sequential(*self.layers(latent, features))
        self.classes = nn.Linear(attributes, 2 * latent, bias=False)
        nn.init.normal_(self.classes.weight[:latent], std=2.25 / latent**0.5)
        nn.init.zeros_(self.classes.weight[latent:])

    def layers(self, inputs: int, outputs: int) -> list[nn.Module]:
        hidden, dropout = self.like.hidden, self.like.dropout
        return [
            nn.Linear(inputs, hidden),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(hidden, outputs),
        ]

    def divergences(self, images: Tensor, classes: Tensor) -> Tensor:
        mean, log_var = images[:, None].chunk(2, dim=2)
        c_mean, c_log_var = classes.chunk(2, dim=1)
        spread = (log_var.exp() + (mean - c_mean) ** 2) / c_log_var.exp()
        return (spread + c_log_var - log_var - 1).sum(2) / 2

    def loss(self, X: Tensor, y: Tensor, descriptions: Tensor, progress: float) -> Tensor:
        images = self.images(X)
        kl = self.divergences(images, self.classes(descriptions))
        margin = kl.gather(1, y[:, None])[:, 0] + self.like.margin_weight * (-kl).logsumexp(1)
        mean, log_var = images.chunk(2, dim=1)
        decoded = self.decoder(mean + (log_var / 2).exp() * torch.randn_like(mean))
        return margin.mean() + self.like.reconstruction_weight * F.mse_loss(decoded, X)


class Plain:
    """Scales, trains and predicts as `like` would. Labels are row numbers of the descriptions."""

    def __init__(self, like: zk.DETC | zk.VZSL) -> None:
        self.like = like

    def fit(self, X: np.ndarray, y: np.ndarray, descriptions: np.ndarray) -> Self:
        like = self.like
        torch.manual_seed(like.seed)
        torch.set_num_threads(like.threads)
        rows, table = self.compressed(X), F.normalize(self.tensor(descriptions))
        self.mean, self.table_mean = rows.mean(0), table.mean(0)
        self.sd = (rows - self.mean).std()
        rows, table = (rows - self.mean) / self.sd, F.normalize(table - self.table_mean)

        sizes = X.shape[1], descriptions.shape[1]
        model = PlainDETC(like, *sizes) if isinstance(like, zk.DETC) else PlainVZSL(like, *sizes)
        self.model = model.to(like.device)
        loader = DataLoader(TensorDataset(rows, self.tensor(y)), like.batch_size, shuffle=True)
        factors = {"classes": like.class_lr_factor}
        optimizer = torch.optim.Adam(
            {"params": network.parameters(), "lr": like.lr * factors.get(name, 1)}
            for name, network in model.named_children()
        )
        steps = like.epochs * len(loader)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        for _ in range(like.epochs):
            for batch, labels in loader:
                optimizer.zero_grad()
                model.loss(batch, labels, table, schedule.last_epoch / steps).backward()
                optimizer.step()
                schedule.step()
        model.eval()
        return self

    @torch.no_grad()
    def predict(self, X: np.ndarray, descriptions: np.ndarray) -> np.ndarray:
        model, table = self.model, F.normalize(self.tensor(descriptions))
        classes = model.classes(F.normalize(table - self.table_mean))
        rows = (self.compressed(X) - self.mean) / self.sd
        loader = DataLoader(TensorDataset(rows), self.like.batch_size)
        nearest = [model.divergences(model.images(X), classes).argmin(1) for (X,) in loader]
        return torch.cat(nearest).cpu().numpy()

    def compressed(self, X: np.ndarray) -> Tensor:
        rows = self.tensor(X)
        return F.normalize(rows.sign() * rows.abs().sqrt())

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self.like.device)
