"""From recipes to results: tune, choose on validation, and run. Every experiment comes this way."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

from zslkit import files
from zslkit.data.dataset import Dataset
from zslkit.data.folders import load
from zslkit.errors import Unsupported, ZslkitError
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol.recipe import Recipe, Tuning
from zslkit.protocol.result import Result
from zslkit.running import tuning
from zslkit.running.runner import Runner, succeeded
from zslkit.running.store import Store
from zslkit.running.workers import Workers


def run(
    method: str | Method,
    data: str | os.PathLike[str] | Dataset = "glyphs",
    *,
    setting: str = "zsl",
    shots: int = 0,
    seeds: int = 1,
    on: str = "test",
    jobs: int = 1,
    scheduler: str | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Result:
    """Fit and score a method, given by name or as an estimator, with seeds 0 to `seeds` - 1.

    `setting` is `"zsl"` (unseen classes only) or `"gzsl"` (seen and unseen together). With
    `"transductive"` and `"transductive-gzsl"`, the fit also gets their test rows, without labels.
    `shots` moves that many labelled rows of each unseen class from the test set to the fit.

    Choose parameters with `on="validation"`, which reads no test row. `jobs` seeds run at once,
    with the same results, or else on the Dask cluster whose `scheduler` has that address. With an
    `out` folder, runs and models are kept there and reused.
    """
    estimator = registry.create(method, {}) if isinstance(method, str) else method
    if not isinstance(estimator, Method):
        raise ZslkitError(f"method must be a name or an estimator such as DETC(), not {method!r}.")
    if not isinstance(seeds, Integral) or seeds < 1:
        raise ZslkitError(f"seeds must be a whole number, 1 or more, not {seeds!r}.")
    dataset = data if isinstance(data, Dataset) else load(data)
    label, store = (
        registry.name_of(type(estimator)),
        Store(None if out is None else files.expand(out)),
    )
    recipe = Recipe(label, estimator, dataset, setting, shots, on, range(seeds))
    return succeeded(Planner(start_workers(jobs, scheduler), store).make([recipe])[0])


def start_workers(jobs: int, scheduler: str | None) -> Workers:
    """With a scheduler, the size of its cluster takes the place of `jobs`."""
    if not scheduler:
        return Workers(jobs)
    from zslkit.running.cluster import Cluster  # Dask is optional

    return Cluster(scheduler)


class Planner:
    """It gives each search that it has finished to `keep`."""

    def __init__(
        self, workers: Workers, store: Store, keep: Callable[[tuning.Search], Any] | None = None
    ) -> None:
        self.runner, self._keep = Runner(workers, store), keep
        self._searches: dict[tuple[type, Dataset, str], tuning.Search | Unsupported] = {}

    def make(self, recipes: Sequence[Recipe]) -> list[Result | Exception]:
        """Each one's result, or why it has none. All their runs go side by side."""
        tuned = [self.tuned(recipe) for recipe in recipes]
        chosen = tuning.choose([recipe for recipe, _ in tuned], self.runner)
        made = zip(self.runner.attempt(chosen), tuned, recipes, strict=True)
        return [
            replace(one, trials=trials, recipe=recipe) if isinstance(one, Result) else one
            for one, (_, trials), recipe in made
        ]

    def tuned(self, recipe: Recipe) -> tuple[Recipe, int]:
        """With the values that its search has found, and the trials that it had."""
        with suppress(Unsupported):  # its table says that it was not tuned, or its run why not
            if recipe.tuning:
                self.runner.task(recipe)
                found = succeeded(self.search(recipe.tuning, recipe.data))
                values = {k: v for k, v in found.chosen.items() if k not in recipe.held}
                method = registry.changed(recipe.method, values)
                return replace(recipe, method=method), recipe.tuning.trials
        return recipe, 0

    def search(self, asked: Tuning, data: Dataset) -> tuning.Search | Unsupported:
        """Once for each, so that the rows that share one differ only in what they hold."""
        key = type(asked.start), data, repr([registry.parameters_of(asked.start), *asked[1:]])
        if key not in self._searches:
            try:
                found = tuning.search(asked, data, self.runner.workers, self.runner.store.folder)
            except Unsupported as error:
                self._searches[key] = error
            else:
                self._searches[key] = found
                if self._keep:
                    self._keep(found)
        return self._searches[key]
