"""The public interface as a set of lines, each a promise. `python interface.py` prints them.

A release saves the new ones that its manual shows, as `fixtures/names_COMMIT.txt`.
"""

import dataclasses
import importlib
import inspect
import json
import tempfile
from pathlib import Path

import pandas as pd
import papermill
import typer.main
from sklearn.base import BaseEstimator
from toy import problem, write_xlsa17

import zslkit as zk
from zslkit import files
from zslkit.commands.cli import app

# What released notebooks and scripts import, with the names that they use.
IMPORTED = {
    "commands.cli": "main",
    "data.audit": "findings",
    "reporting.claims": "Beats Claim",
    "reporting.plots": "SEEN UNSEEN against_time answers bars by_epoch colour confusions curves "
    "loss_curves panels seen_unseen_curves title",
    "protocol.result": "NotRun Result",
    "reporting.tsne": "draw embed legend sample",
    "maths.gaussians": "DIVERGENCES Gaussian kl wasserstein",
    "maths.losses": "hardest_triplet",
}
HOOKS = {"_fit", "_scores", "_build", "_adapt"}


def arguments(name, function):
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        if not one.name.startswith("_"):
            where = "by name" if one.kind is one.KEYWORD_ONLY else f"at {place}"
            yield f"{name}({one.name}) {where}" + ", optional" * (one.default is not one.empty)


def members(cls):
    fields = (
        {field.name for field in dataclasses.fields(cls)}
        if dataclasses.is_dataclass(cls)
        else set()
    )
    names = {*dir(cls), *fields} - {*dir(BaseEstimator), *dir(Exception), *dir(tuple)}
    return {n for n in names if not n.startswith("_") and not n.endswith("_request")}


def described(name, value):
    yield name
    if inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, Exception)):
        yield from arguments(name, value)
    if inspect.isclass(value):
        for member in members(value) | (HOOKS if value is zk.Method else set()):
            yield from described(f"{name}.{member}", getattr(value, member, None))


def python():
    for name in zk.__all__:
        yield from described(f"zk.{name}", getattr(zk, name))
    for name in zk.baselines.__all__:
        yield from described(f"zk.baselines.{name}", getattr(zk.baselines, name))
    for module, names in IMPORTED.items():
        for name in names.split():
            value = getattr(importlib.import_module(f"zslkit.{module}"), name)
            yield from described(f"zslkit.{module}.{name}", value)


def command_line():
    for name, command in typer.main.get_command(app).commands.items():
        for option in command.params:
            yield from (f"zslkit {name} {flag}" for flag in option.opts)


def notebooks():
    for path in files.shipped("notebooks").glob("*.ipynb"):
        yield from (f"{path.name}: {name}" for name in papermill.inspect_notebook(str(path)))
    yield from (f"params/{path.name}" for path in files.shipped("params").glob("*.yaml"))


def outputs():
    """CSV columns with their places, and JSON keys."""
    with tempfile.TemporaryDirectory() as folder:
        data = write_xlsa17(Path(folder, "toy"), problem())
        study, rows = zk.Study({"datasets": [str(data)], "out": folder}), {"a": ("eszsl", {})}
        zsl, gzsl = study.run(rows), study.run(rows, setting="gzsl")
        study.table("detc_table2", "", gzsl, ["unseen", "seen", "harmonic"])
        study.ranking("ranking", "", zsl)
        study.leaderboard("", zsl, gzsl, gzsl, [])
        tables = {path.name: pd.read_csv(path) for path in Path(folder).glob("tables/*.csv")}
        tables["claims.csv"] = importlib.import_module("zslkit.reporting.claims").values([])
        for setting, [result] in {"zsl": zsl["a"], "gzsl": gzsl["a"]}.items():
            tables |= {"predictions": result.predictions(), f"{setting} frame": result.to_frame()}
            yield from (f"{setting} record: {key}" for key in result.runs[0])
            printed = pd.json_normalize(json.loads(json.dumps(result.to_dict())))
            yield from (f"{setting} --json: {key}" for key in printed)
    for name, table in tables.items():
        yield from (f"{name}: column {place} is {column}" for place, column in enumerate(table))


def promises():
    return {*python(), *command_line(), *notebooks(), *outputs()}


if __name__ == "__main__":
    print(*sorted(promises()), sep="\n")
