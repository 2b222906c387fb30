"""Run one study, repeating no stored run, and keep what the page needs of it."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import zslkit as zk
from studies.plans import OWN_ROWS, PAPERS_SETTINGS, ROOT, SPLITS, Plan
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
    if plan.name.endswith(PAPERS_SETTINGS):
        run_own_rows(plan, params)
    elif plan.name == SPLITS.name:
        run_splits(plan, params)
    elif failed := reproduce(params, None, ROOT / "notebooks")[1]:
        raise zk.ZslkitError(f"{', '.join(failed)} failed, so {kept} is left as it was.")
    [data] = setup.datasets
    has_own_settings = plan.name.endswith(PAPERS_SETTINGS)
    precision = params.method(plan.file, data).precision if has_own_settings else "auto"
    made = {
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "data": data.label,
        "fingerprint": data.fingerprint,
        "seeds": params.seeds,
        "trials": params.trials,
        "splits": params.splits,
        "source": SOURCE,
        **setup.workers.machine(params.device, precision),
        "captions": {
            name: (out / "figures" / f"{name}.txt").read_text(encoding="utf-8").strip()
            for name in plan.figures
        },
    }

    shutil.rmtree(kept, ignore_errors=True)
    wanted = [f"tables/{name}.{suffix}" for name in plan.tables for suffix in ("csv", "md")]
    for name in [*wanted, *(f"figures/{name}.png" for name in plan.figures)]:
        files.write(kept / Path(name).name, (out / name).read_bytes())
    if params.trials:
        shutil.copytree(out / "tuned", kept / "tuned", ignore=shutil.ignore_patterns(".*"))
    files.write(kept / "made.json", json.dumps(made, indent=2, ensure_ascii=False) + "\n")


def run_own_rows(plan: Plan, params: Params) -> None:
    """Of each of the plan's tables, only the rows of the paper's method."""
    study = zk.Study(params.model_dump())
    for table in plan.tables:
        own = OWN_ROWS[table]
        rows = {label: (plan.file, fixed) for label, fixed in own.rows.items()}
        results = study.run(rows, setting=own.setting, shots=own.shots)
        study.table(table, f"With the settings of {plan.file}_paper.yaml.", results, own.metrics)


def run_splits(plan: Plan, params: Params) -> None:
    """The main methods, over five random draws of the unseen classes."""
    methods = params.methods or ["kernel-gaussian", "vzsl", "detc", "eszsl"]
    shared = params.model_dump(include={"seeds", "jobs", "scheduler", "out"})
    found = zk.compare(methods, params.datasets[0].load(), splits=5, **shared)
    saved = found.save(out := files.expand(params.out))
    for suffix in (".csv", ".md"):
        files.write(out / "tables" / f"{plan.name}{suffix}", saved.with_suffix(suffix).read_bytes())
