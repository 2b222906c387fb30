"""Prints each benchmark as a Markdown table. Run nothing else meanwhile."""

import os
import warnings
from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

Part = StrEnum(
    "Part",
    "steps table images photographs large rerun texts messages pool start shared workers "
    "imagenet classes cost",
)


def main(
    parts: Annotated[list[Part] | None, typer.Argument(help="Default: all of them.")] = None,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
    data: Annotated[str, typer.Option(help="For `table`: a dataset's name or folder.")] = "glyphs",
    features: Annotated[str | None, typer.Option(help="For `table`.")] = None,
    seeds: Annotated[int, typer.Option(min=2, help="For `table`.")] = 3,
    photos: Annotated[Path | None, typer.Option(help="For `images`. Default: noise.")] = None,
) -> None:
    """Time the kit, beside plain PyTorch where there is a counterpart."""
    # Imported late: these are read at import, and the process that starts the others stays small.
    os.environ.update(TQDM_DISABLE="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    import psutil
    import torch

    import zslkit as zk
    from benchmarks import backbone, classify, cost, many_runs, measure, one_run, scale
    from zslkit import hardware

    warnings.filterwarnings("ignore", ".*chance level")
    try:
        resolved = hardware.resolve_device(device)
        dataset = zk.load(data, features=features)
    except zk.ZslkitError as error:
        raise typer.BadParameter(str(error)) from None
    device, memory = str(resolved), psutil.virtual_memory().total / measure.GB
    print(f"{hardware.device_name(resolved)}, {os.cpu_count()} cores, {memory:.0f} GB.")
    print(f"torch {torch.__version__}, with one thread in each process.")
    for name in measure.precisions(device):
        print(f"Matmul peak in {name}: {measure.matmul_peak(device, name) / 1e9:,.0f} GFLOP/s.")

    tables: dict[str, Callable[[], Iterator[dict[str, Any]]]] = {
        "steps": partial(one_run.steps, device),
        "table": partial(one_run.table, device, dataset, seeds),
        "images": partial(backbone.images, device, photos),
        "photographs": classify.photographs,
        "large": classify.large,
        "rerun": classify.rerun,
        "texts": classify.texts,
        "messages": classify.messages,
        "pool": partial(scale.pool, device),
        "start": many_runs.start,
        "shared": partial(many_runs.shared, device),
        "workers": partial(many_runs.workers, device),
        "imagenet": partial(scale.imagenet, device),
        "classes": partial(scale.classes, device),
        "cost": cost.cost,
    }
    for part in parts or Part:
        on = f" On {dataset.label}." if part == "table" else ""
        described = getattr(tables[part], "func", tables[part])
        print(f"\n## {part}\n\n{described.__doc__}{on}\n")
        for number, row in enumerate(tables[part]()):
            if not number:
                print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
            print(f"| {' | '.join(row.values())} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
