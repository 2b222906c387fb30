"""What the reader of a table of results should know, as sentences to print under it."""

import re
import statistics
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from zslkit.data import random_split
from zslkit.data.dataset import Dataset
from zslkit.errors import ZslkitError
from zslkit.methods import registry
from zslkit.protocol.result import NotRun, Result, Results, by_dataset
from zslkit.running import keys


def on(results: Results, spread: bool = True) -> Iterator[str]:
    """`spread` is whether the table gives standard deviations."""
    rows = [(str(label), outcome) for label, row in results.items() for outcome in row]
    ran = [(label, outcome) for label, outcome in rows if isinstance(outcome, Result)]
    for _, result in ran:
        seeds = len(result.runs)
        mean = f"the mean{' ± standard deviation' if spread else ''} of {seeds} seeds"
        yield f"Accuracies are in percent. Ours are {mean if seeds > 1 else 'from one seed'}."
        yield from on_data(result.data)
    if ran:
        yield tuning(result for _, result in ran)
    yield from same_runs(results)
    yield from first_stages(results)
    yield from failures(results)
    yield from (f"Not run: {outcome.reason}" for _, outcome in rows if isinstance(outcome, NotRun))


def on_data(data: Dataset) -> Iterator[str]:
    if data.demonstration:
        yield f"Measured on {data.title}."
    elif data.shared_space:
        yield (
            f"{data.label} is not strictly zero-shot: the model behind its features has read "
            "about its classes. Do not rank its figures with those on other features."
        )
    if random_split.is_drawn(data.split):
        yield random_split.CAUTION


def display_name(result: Result) -> str:
    name = result.runs[0]["method"]
    cls = registry.METHODS.get(name)
    return cls.display_name if cls else re.split("[:.]", name)[-1]


def tuning(results: Iterable[Result]) -> str:
    """How each method got its parameters."""
    ways: dict[str, dict[str, None]] = {}
    for result in results:
        run, own = result.runs[0], list[str]()
        if result.trials:
            own.append(f"Tuned with {result.trials} trials on validation")
        if result.recipe and result.recipe.choose:
            own.append(f"With {' and '.join(result.recipe.choose)} chosen on validation")
        if not own and _tunes_itself(run):
            own.append("Self-tuned in each fit")
        for way in own or ["Not tuned"]:
            ways.setdefault(way, {})[display_name(result)] = None
    return " ".join(f"{way}: {', '.join(names)}." for way, names in ways.items())


def _tunes_itself(run: dict[str, Any]) -> bool:
    """A fit chooses the parameters that are left at None, or else ones that cannot be set."""
    cls = registry.METHODS.get(run["method"])
    if cls is None or not cls.traits.tunes_itself:
        return False
    return None in run["params"].values() or None not in cls().get_params().values()


def same_runs(results: Results) -> Iterator[str]:
    """An ablation's rows may each spell out a default, and then they are no separate evidence."""
    for data, rows in by_dataset(results):
        labels: dict[str, list[str]] = {}
        for label, result in rows.items():
            if result.runs[0]["source"]:
                labels.setdefault(keys.run_key(result.runs[0]), []).append(f'"{label}"')
        for same in labels.values():
            if len(same) > 1:
                yield f"On {data.label}, these rows are one model: {', '.join(same)}."


def first_stages(results: Results) -> Iterator[str]:
    for _, rows in by_dataset(results):
        for result in rows.values():
            if note := registry.first_stage_note(result.runs[0]["method"], result.task.setting):
                yield note


def failures(results: Results, condition: str = "") -> Iterator[str]:
    """The rows whose mean includes a seed that went wrong."""
    for data, rows in by_dataset(results):
        for label, result in rows.items():
            for (what, how), seeds in result.failures().items():
                yield f"{label} on {data.label}{condition} {what} with {seeds}: {how}"


def parameters(results: Results) -> Iterator[str]:
    """What most of a method's rows have in place of its defaults, and then each row's own."""
    groups: dict[tuple[str, str], dict[str, dict[str, str]]] = {}
    for source, ran in by_dataset(results):
        for label, result in ran.items():
            run = result.runs[0]
            groups.setdefault((run["method"], source.label), {})[str(label)] = _texts(run["params"])
    for (method, data), rows in groups.items():
        defaults = _texts({})
        with suppress(ZslkitError):  # a class that was made in a function cannot be found again
            defaults = _texts(registry.parameters_of(registry.create(method, {})))
        usual = {
            name: statistics.mode([default, *(row.get(name, default) for row in rows.values())])
            for name, default in defaults.items()
        }
        if len(rows) == 1:
            [usual] = rows.values()
        own = {label: _changed(row, usual) for label, row in rows.items()}
        parts = [_changed(usual, defaults), *(f"{k} has {text}" for k, text in own.items() if text)]
        if text := "; ".join(filter(None, parts)):
            yield f"Parameters of {method} on {data} beyond the defaults: {text}."


def differing(result: Result, first: Result) -> str | None:
    """Its parameters that `first` has otherwise, with those values. None for unrelated methods."""
    own, base = (_texts(one.runs[0]["params"]) for one in (result, first))
    if not (own.keys() <= base.keys() or base.keys() <= own.keys()):
        return None
    return ", ".join(
        (f"{name}={own[name]}" if name in own else f"having no {name}")
        + (f" (against {base[name]})" if name in base else "")
        for name in sorted(own | base)
        if own.get(name) != base.get(name)
    )


def _texts(values: dict[str, Any]) -> dict[str, str]:
    """`calibrate` is listed only where it is set, or the constructor takes it."""
    return {name: str(value) for name, value in ({"calibrate": False} | values).items()}


def _changed(values: dict[str, str], base: dict[str, str]) -> str:
    return ", ".join(f"{k}={v}" for k, v in sorted(values.items()) if v != base.get(k))
