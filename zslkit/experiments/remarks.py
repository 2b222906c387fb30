"""What the reader of a table of results should know, as sentences to print under it."""

from collections.abc import Iterator

from zslkit.experiments.result import NotRun, Result, Results
from zslkit.methods import registry


def on(results: Results, spread: bool = True) -> Iterator[str]:
    """`spread` is whether the table gives standard deviations."""
    rows = [(str(label), outcome) for label, row in results.items() for outcome in row]
    ran = [(label, outcome) for label, outcome in rows if isinstance(outcome, Result)]
    for label, result in ran:
        seeds = len(result.runs)
        mean = f"the mean{' ± standard deviation' if spread else ''} of {seeds} seeds"
        yield f"Accuracies are in percent. Ours are {mean if seeds > 1 else 'from one seed'}."
        if result.data.demonstration:
            yield f"Measured on {result.data.title}."
        if any(result._task.draw(run["seed"]).at_chance(run["metrics"]) for run in result.runs):
            yield f"{label} on {result.data.label} scores at chance level with at least one seed."
    yield from _settings(ran)
    yield from (f"Not run: {outcome.reason}" for _, outcome in rows if isinstance(outcome, NotRun))


def _settings(ran: list[tuple[str, Result]]) -> Iterator[str]:
    """Settings that are not the defaults. Those that a method's rows share are named once."""
    groups: dict[str, dict[str, list[str]]] = {}
    for label, result in ran:
        method, params = (result.runs[0][key] for key in ("method", "params"))
        defaults = registry.settings_of(registry.create(method, {}))
        changed = [
            f"{name}={value}" for name, value in params.items() if value != defaults.get(name)
        ]
        groups.setdefault(f"{method} on {result.data.label}", {})[label] = changed
    for subject, rows in groups.items():
        shared = [c for c in next(iter(rows.values())) if all(c in row for row in rows.values())]
        own = {label: [c for c in row if c not in shared] for label, row in rows.items()}
        parts = [", ".join(shared), *(f"{k} has {', '.join(v)}" for k, v in own.items() if v)]
        if any(parts):
            yield f"Settings of {subject} beyond the defaults: {'; '.join(filter(None, parts))}."
