"""Run one study, repeating no stored run, and keep what the page needs of it."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import zslkit as zk
from studies.plans import GAP, GENERALIZED, ROOT, SPLITS, TOP1, Plan
from zslkit import files
from zslkit.commands.reproduce import reproduce
from zslkit.protocol.params import Params
from zslkit.running.keys import SOURCE
from zslkit.running.setup import Setup


def measure(plan: Plan, params: Params, kept: Path) -> None:
    """Replaces the folder `kept`, but only once all of the study has run."""
    out = files.expand(params.out)
    setup = Setup(params)
    if not setup.datasets:
        raise zk.ZslkitError(f"{setup}\ndocs/results.md says how to make the features.")
    for folder in ("tuned", "exhibits"):  # of another study, or written again below
        shutil.rmtree(out / folder, ignore_errors=True)
    if own := {GAP.name: run_gap, SPLITS.name: run_splits}.get(plan.name):
        own(plan, params)
    elif failed := reproduce(params, None, ROOT / "notebooks")[1]:
        raise zk.ZslkitError(f"{', '.join(failed)} failed, so {kept} is left as it was.")
    [data] = setup.datasets
    made = {
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "data": data.label,
        "fingerprint": data.fingerprint,
        "seeds": params.seeds,
        "trials": params.trials,
        "splits": params.splits,
        "source": SOURCE,
        **setup.workers.machine(params.device, "auto"),
        **(run_stated(plan, params) if plan.stated else {}),
        "captions": {
            name: (out / "figures" / f"{name}.txt").read_text(encoding="utf-8").strip()
            for name in plan.figures
        },
    }

    shutil.rmtree(kept, ignore_errors=True)
    tables = [*plan.tables, *(f"{name}_stated" for name in plan.stated)]
    wanted = [f"tables/{name}.{suffix}" for name in tables for suffix in ("csv", "md")]
    for name in [*wanted, *(f"figures/{name}.png" for name in plan.figures)]:
        files.write(kept / Path(name).name, (out / name).read_bytes())
    if params.trials:
        shutil.copytree(out / "tuned", kept / "tuned", ignore=shutil.ignore_patterns(".*"))
    files.write(kept / "made.json", json.dumps(made, indent=2, ensure_ascii=False) + "\n")


def run_stated(plan: Plan, params: Params) -> dict[str, Any]:
    """Write each table's rows for the paper's own parameters, and return the epochs that they had.

    Neither paper states its epochs, so validation chooses them. Both keep a constant rate, which
    makes epoch n of one long run the same as a run of n epochs.
    """
    parameters = plan.stated_parameters()
    trial = zk.Study(params.model_dump() | {"seeds": 1})
    rows = {"Paper's settings": (plan.file, parameters)}
    [outcomes] = trial.run(rows, on="validation", peek=True).values()
    epochs = int(trial.example(outcomes).by_epoch().mean().idxmax())

    study = zk.Study(params.model_dump())
    for table, stated in plan.stated.items():
        rows = {
            f"{label}, paper's settings": (plan.file, {**parameters, **own, "epochs": epochs})
            for label, own in stated.rows.items()
        }
        results = study.run(rows, setting=stated.setting, shots=stated.shots)
        caption = f"More rows for {table}, with epochs chosen on validation."
        metrics = GENERALIZED if stated.setting == "gzsl" else TOP1
        study.table(f"{table}_stated", caption, results, metrics)
    return {"epochs": epochs, "most_epochs": parameters["epochs"]}


def run_gap(plan: Plan, params: Params) -> None:
    """On validation classes: VZSL's defaults, with each of the paper's values in turn, and all."""
    paper, usual = plan.stated_parameters(), zk.VZSL().get_params()
    changed = {
        name: value
        for name, value in paper.items()
        if value != usual[name] and name not in (*zk.VZSL.traits.later_parameters, "epochs")
    }
    rows = {"The defaults": {}, **{f"{k}={v}": {k: v} for k, v in changed.items()}}
    rows["The paper's settings"] = paper
    study = zk.Study(params.model_dump())
    results = study.run({label: (plan.file, own) for label, own in rows.items()}, on="validation")
    study.table(plan.name, "VZSL with one of the paper's values at a time.", results, TOP1)


def run_splits(plan: Plan, params: Params) -> None:
    """The main methods, over five random draws of the unseen classes."""
    methods = params.methods or ["kernel-gaussian", "vzsl", "detc", "eszsl"]
    shared = params.model_dump(include={"seeds", "jobs", "scheduler", "out"})
    found = zk.compare(methods, params.datasets[0].load(), splits=5, **shared)
    saved = found.save(out := files.expand(params.out))
    for suffix in (".csv", ".md"):
        files.write(out / "tables" / f"{plan.name}{suffix}", saved.with_suffix(suffix).read_bytes())
