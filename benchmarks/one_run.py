"""One fit and its predictions, by the kit and by plain PyTorch."""

from collections.abc import Iterator
from contextlib import ExitStack
from statistics import mean, median, stdev
from typing import Any

import numpy as np
from sklearn.base import clone
from torch.utils.flop_counter import FlopCounterMode

import zslkit as zk
from benchmarks import generated, measure
from benchmarks.generated import CUB, IMAGENET, SUN, Shape
from benchmarks.plain import Plain

Row = dict[str, Any]
Paper = zk.DETC | zk.VZSL

ROWS, ROUNDS = 1024, 3
CASES: list[tuple[Shape, type[Paper], int, int]] = [  # with the batch size and the steps
    (CUB, zk.DETC, 64, 96),
    (CUB, zk.VZSL, 256, 24),
    (CUB, zk.VZSL, 64, 64),
    (SUN, zk.DETC, 64, 32),
    (SUN, zk.VZSL, 256, 8),
    (IMAGENET, zk.DETC, 64, 16),
    (IMAGENET, zk.VZSL, 256, 4),
]


def steps(device: str) -> Iterator[Row]:
    """A fixed number of steps on generated data, with the median of alternating rounds."""
    peaks = {name: measure.matmul_peak(device, name) for name in measure.precisions(device)}
    for shape, cls, batch, count in CASES:
        count *= 1 if device == "cpu" else 20
        like = cls(
            batch_size=batch, epochs=count * batch // ROWS, device=device, **shape.parameters
        )
        models: dict[str, Paper | Plain] = {"plain fp32": Plain(like)}
        models |= {f"kit {name}": clone(like).set_params(precision=name) for name in peaks}
        with FlopCounterMode(display=False) as counter:
            clone(like).set_params(precision="fp32").fit(*_inputs(shape))
        rounds = _in_turn(models, shape, device)
        for name, found in rounds.items():
            fit, rate, memory = map(median, zip(*found, strict=True))
            ratios = [
                plain[0] / own[0] for plain, own in zip(rounds["plain fp32"], found, strict=True)
            ]
            spread = f"{median(ratios):.1f} ({min(ratios):.1f}–{max(ratios):.1f})"
            yield {
                "Shape": shape.name,
                "Model": f"{cls.__name__}, {count} × {batch}",
                "Code": name,
                "Fit, s": f"{fit:.2f}",
                "Speed-up": "" if name == "plain fp32" else spread,
                "Of matmul peak": f"{counter.get_total_flops() / fit / peaks[name[-4:]]:.0%}",
                "Predicted rows/s": f"{rate:,.0f}",
                "Peak, GB": f"{memory:.2f}",
            }


def table(device: str, data: zk.Dataset, seeds: int) -> Iterator[Row]:
    """Whole runs with the default parameters, scored on the validation classes."""
    split = data.validation()
    X, y = split.X[split.train], split.seen.get_indexer(split.y[split.train])
    truth = split.unseen.get_indexer(split.y[split.test_unseen])
    seen, unseen = (
        split.classes.loc[c].to_numpy(np.float32, copy=True) for c in (split.seen, split.unseen)
    )

    def top1(like: Paper, code: str) -> float:
        if code == "plain":
            predicted = Plain(like).fit(X, y, seen).predict(split.X[split.test_unseen], unseen)
        else:
            like.fit(X, split.y[split.train], split.classes)
            labels = like.predict(split.X[split.test_unseen], split.classes.loc[split.unseen])
            predicted = split.unseen.get_indexer(labels)
        return 100 * np.mean([np.mean(predicted[truth == c] == c) for c in range(len(unseen))])

    codes: list[tuple[str, Any]] = [("plain", "fp32")]
    codes += [("kit", name) for name in measure.precisions(device)]
    for cls in (zk.DETC, zk.VZSL):
        totals = []
        for code, precision in codes:
            top1(cls(epochs=1, device=device, precision=precision), code)  # to warm up
            scores: list[float] = []
            runs = (
                top1(cls(seed=s, device=device, precision=precision), code) for s in range(seeds)
            )
            totals.append(measure.seconds(scores.extend, runs))
            yield {
                "Model": cls.__name__,
                "Code": f"{code} {precision}",
                f"{seeds} seeds, s": f"{totals[-1]:.0f}",
                "Speed-up": f"{totals[0] / totals[-1]:.1f}",
                "Validation top-1": f"{mean(scores):.1f} ± {stdev(scores):.1f}",
            }


def _in_turn(
    models: dict[str, Paper | Plain], shape: Shape, device: str
) -> dict[str, list[tuple[float, float, float]]]:
    """Each in a process of its own, and by turns, so that a slow minute falls on all of them."""
    rounds: dict[str, list[tuple[float, float, float]]] = {name: [] for name in models}
    with ExitStack() as stack:
        processes = {name: stack.enter_context(measure.fresh_process()) for name in models}
        for name, process in processes.items():  # torch loads much at its first use
            process.submit(_round, models[name], Shape("", 8, 8, 2, 2, {}), device).result()
        for _ in range(ROUNDS):
            for name, process in processes.items():
                rounds[name].append(process.submit(_round, models[name], shape, device).result())
    return rounds


def _round(model: Paper | Plain, shape: Shape, device: str) -> tuple[float, float, float]:
    """The seconds to fit, the rows predicted a second among all classes, and the peak memory."""
    X, y, classes = _inputs(shape)
    table = classes.to_numpy(copy=True) if isinstance(model, Plain) else classes
    fit = measure.seconds(model.fit, X, y, table[: shape.seen])
    return fit, ROWS / measure.seconds(model.predict, X, table), measure.peak_memory(device)


def _inputs(shape: Shape) -> tuple[np.ndarray, np.ndarray, Any]:
    y, classes = (
        np.arange(ROWS) % shape.seen,
        generated.descriptions(shape, shape.seen + shape.unseen),
    )
    return generated.features(shape, classes, y), y, classes
