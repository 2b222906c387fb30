"""A set of parameters, with the datasets, the recipes and the planner that follow from them."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from zslkit import files
from zslkit.data import random_split
from zslkit.data.dataset import Dataset
from zslkit.errors import Unsupported, ZslkitError
from zslkit.estimator.base import Method
from zslkit.methods import registry
from zslkit.protocol import sources
from zslkit.protocol.params import DataOptions, Params
from zslkit.protocol.recipe import Recipe, Tuning, Variants
from zslkit.protocol.records import stored_records
from zslkit.protocol.result import NotRun, Outcome, Outcomes, Result, Results, records
from zslkit.protocol.sources import Missing, Source
from zslkit.running.keys import Head
from zslkit.running.planner import Planner, start_workers
from zslkit.running.runner import succeeded
from zslkit.running.store import Store
from zslkit.running.tuning import Search


class Setup:
    """`params` differs from the `given` ones only as `sources.for_study` says."""

    def __init__(
        self, given: Params, large: sources.Large = "no", shared_space: bool = False
    ) -> None:
        self.given = given
        self.out = files.expand(given.out)
        if taken := [path for path in (self.out, *self.out.parents) if path.is_file()]:
            raise ZslkitError(f"out must name a folder for the results, but {taken[0]} is a file.")
        self.workers = start_workers(given.jobs, given.scheduler)
        self.planner = Planner(self.workers, Store(self.out), self._keep_search)
        self.params, self._options = sources.for_study(given, large)
        self.listed = [source for source in self._options if source is not sources.UNLISTED]
        self._protect_results()
        self.sources = list(self._options)
        if shared_space:
            self.sources = sources.with_shared_space(self.sources)
        self.datasets = [source for source in self.sources if isinstance(source, Dataset)]
        self.missing = [source for source in self.sources if isinstance(source, Missing)]
        self.runs: list[Head] = []
        """Those that have been asked for so far."""
        self.tables: dict[str, Results] = {}
        """Those that have been published so far, by their files."""
        self._splits: dict[Dataset, list[Dataset]] = {}

    def lists(self, method: str) -> bool:
        """Whether the parameter `methods` allows it."""
        listed = [registry.lookup(name) for name in self.params.methods]
        return not listed or registry.lookup(method) in listed

    def skips(self, method: str) -> bool:
        return registry.lookup(method) in map(registry.lookup, self.params.skipped())

    def run(self, variants: Variants, others: Variants, **experiment: Any) -> Outcomes:
        """The `variants` run if `methods` lists any of them, and the `others` in any case."""
        wanted = any(self.lists(name) for name, _ in variants.values())

        def plan(label: Any, name: str, fixed: Mapping[str, Any], data: Source) -> Recipe | NotRun:
            if isinstance(data, Missing):
                return NotRun(data, data.reason)
            if label in variants and not wanted:
                return NotRun(data, f"{name} is not among the methods.")
            if self.skips(name):
                return NotRun(data, self.params.skip_note())
            return self._recipe(label, name, fixed, data, **experiment)

        rows = {**variants, **others}
        plans = [[plan(label, *row, data) for data in self.sources] for label, row in rows.items()]
        return Outcomes(zip(rows, self._make(plans), strict=True))

    def over_splits(self, results: Sequence[Result]) -> list[list[Outcome]]:
        """For each of one dataset's results, the same on each class split that `splits` asks for.

        Each split has one seed of its own, and is tuned on its own validation classes. The results
        stay as they are if they are not on the test classes of a dataset's own split.
        """
        data = results[0].task.origin
        recipes = [one.recipe for one in results if one.recipe and one.task.on == "test"]
        if (
            not self.params.splits
            or len(recipes) < len(results)
            or random_split.is_drawn(data.split)
        ):
            return [[result] for result in results]
        if data not in self._splits:
            try:
                self._splits[data] = random_split.for_claims(data, self.params.splits)
            except Unsupported as error:
                return [[NotRun(data, str(error))] for _ in results]
            for split in self._splits[data]:
                self._options[split] = self._options_of(data).model_copy(
                    update={"split": split.split}
                )
        numbered = list(enumerate(self._splits[data]))
        return self._make([[replace(r, data=d, seeds=[n]) for n, d in numbered] for r in recipes])

    def model(self, name: str, data: Dataset, setting: str, fixed: Mapping[str, Any]) -> Method:
        recipe, _ = self.planner.tuned(self._recipe(name, name, fixed, data, setting=setting))
        model, run = self.planner.runner.model(recipe)
        self.runs.append(run.head)
        return model

    def tuning(self, name: str, data: Dataset) -> Tuning:
        """For zero-shot top-1, whatever a row fixes and whichever setting it has."""
        start = self.params.method(name, data)
        return Tuning(start, self.params.search_space(start, data), self.params.trials)

    def __str__(self) -> str:
        lines = [line for data in self.datasets for line in (data.title, *data.notes)]
        lines += [f"{source.label} will not be run. {source.reason}" for source in self.missing]
        if self.params.skipped():
            lines.append(self.params.skip_note())
        return "\n".join([*lines, f"Seeds: {self.params.seeds}"])

    def _recipe(
        self, label: Any, name: str, fixed: Mapping[str, Any], data: Dataset, **experiment: Any
    ) -> Recipe:
        method = self.params.method(name, data, **fixed)
        if not isinstance(label, str):
            label = f"{registry.name_of(type(method))} at {label}"
        search = self.tuning(name, data) if self.params.trials else None
        return Recipe(label, method, data, tuning=search, held=[*fixed], **experiment)

    def _make(self, rows: Sequence[Sequence[Recipe | NotRun]]) -> list[list[Outcome]]:
        """A method may find out only in its fit that it cannot take this data."""
        recipes = [one for row in rows for one in row if isinstance(one, Recipe)]
        made: dict[Recipe, Outcome] = {
            recipe: NotRun(recipe.data, str(one))
            if isinstance(one, Unsupported)
            else succeeded(one)
            for recipe, one in zip(recipes, self.planner.make(recipes), strict=True)
        }
        self.runs += records([list(made.values())])
        return [[made[one] if isinstance(one, Recipe) else one for one in row] for row in rows]

    def _keep_search(self, found: Search) -> None:
        found.save(self.out / "tuned", self._options_of(found.tasks[0].origin))

    def _options_of(self, data: Dataset) -> DataOptions:
        return self._options.get(data) or DataOptions(data=data.name)

    def _protect_results(self) -> None:
        """Tables that read "not run" must not replace those that were measured elsewhere."""
        missing = [one for one in self.listed if isinstance(one, Missing)]
        here = {
            (one.name, one.features, one.embeddings) for one in self.listed if one not in missing
        }
        stored = {
            (record["data"]["name"], record["data"]["features"], record["data"]["embeddings"])
            for record in (stored_records(self.out) if missing else [])
        }
        for lacking in missing:
            if any(lacking.may_be(*data) for data in stored - here):
                raise ZslkitError(
                    f"{self.out} has results on {lacking.label}, which is not here, so they are "
                    f"left as they are. `zslkit report {self.out}` shows them. To run without that "
                    f"dataset, give out another folder. {lacking.reason}"
                )


def other_methods(
    names: Sequence[str], taken: Variants, setting: str = "zsl", shots: int = 0
) -> Variants:
    """A variant for each of those methods that is not `taken`, and that suits the setting."""
    classes = {registry.lookup(name) for name, _ in taken.values()}
    found: dict[str, Any] = {}
    for name in names:
        cls = registry.lookup(name)
        if cls in classes:
            continue
        classes.add(cls)
        try:
            cls().check_task(shots > 0, "transductive" in setting)
        except Unsupported as error:
            print(f"No row for {name}: {error}", file=sys.stderr)
            continue
        label = name if cls.display_name in [*taken, *found] else cls.display_name
        # The papers' rows have no seen-class offset, so a method's default gives it none either.
        found[label] = name, {"calibrate": False} if cls.calibrate and "gzsl" in setting else {}
    return found
