"""`zslkit classify` as a user runs it, beside the zero-shot pipelines of transformers.

Both sides use every core.
"""

import csv
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from PIL import Image

from benchmarks import measure
from zslkit import hardware
from zslkit.data.folders import data_home
from zslkit.own_data.classes import names
from zslkit.own_data.encoders import backbones
from zslkit.own_data.encoders.pretrained import Pretrained

PIPELINE_IMAGES, PIPELINE_TEXTS = 6, 40  # it takes seconds for each, so it gets a sample
LARGE_PHOTOGRAPHS = 96
CORES = os.cpu_count() or 1


class Finished(NamedTuple):
    table: pd.DataFrame
    seconds: float
    gigabytes: float

    def accuracy(self) -> str:
        return f"{100 * np.mean(self.table['predicted'] == self.table['true']):.1f}"


def photographs() -> Iterator[dict[str, str]]:
    """400 photographs and 40 names. The kit's time includes starting, and loading the model."""
    from transformers import pipeline

    folder = data_home() / "bird-photos"
    labels = sorted(path.name for path in folder.iterdir())
    with tempfile.TemporaryDirectory() as scratch:
        own = _classify(scratch, labels, folder)
    processor = Pretrained.named(backbones.VISION_LANGUAGE).load(
        backbones.PROCESSOR_LOADER, backend="pil"
    )
    task = "zero-shot-image-classification"
    rival = pipeline(task, backbones.VISION_LANGUAGE, image_processor=processor, device="cpu")
    sample = [str(folder / image) for image in own.table["id"][:PIPELINE_IMAGES]]
    with hardware.isolated(0, torch.device("cpu"), CORES):
        theirs = measure.seconds(rival, sample, candidate_labels=[*map(names.name, labels)])
    each, their_each = own.seconds / len(own.table), theirs / len(sample)
    yield {
        "Kit, s an image": f"{each:.2f}",
        "Pipeline, s an image": f"{their_each:.1f}",
        "Speed-up": f"{their_each / each:.0f}",
        "Kit's accuracy": own.accuracy(),
    }


def large() -> Iterator[dict[str, str]]:
    """Photographs of 12 megapixels: small ones, enlarged and given a camera's grain."""
    paths = sorted((data_home() / "bird-photos").glob("*/*"))[: 4 * LARGE_PHOTOGRAPHS : 4]
    grain = np.random.default_rng(0).integers(-8, 9, (3000, 4000, 1), dtype=np.int16)
    with tempfile.TemporaryDirectory() as scratch:
        for path in paths:
            pixels = np.asarray(Image.open(path).convert("RGB").resize((4000, 3000))) + grain
            (folder := Path(scratch, "photos", path.parent.name)).mkdir(parents=True, exist_ok=True)
            picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
            picture.save(folder / f"{path.stem}.jpg", quality=92)
        own = _classify(scratch, sorted({path.parent.name for path in paths}), "photos")
    yield {"s an image": f"{own.seconds / len(paths):.2f}", "Accuracy": own.accuracy()}


def rerun() -> Iterator[dict[str, str]]:
    """2,000 photographs, and then the same with 20 corrections. Both runs write the page."""
    folders = [data_home() / name for name in ("groceries", "clothes")]
    paths = [path for folder in folders for path in sorted(folder.glob("*/*/*"))][:2000]
    labels = sorted({path.parent.name for path in paths})
    with tempfile.TemporaryDirectory() as scratch:
        listed, corrections = Path(scratch, "paths.txt"), Path(scratch, "corrections.csv")
        listed.write_text("\n".join(map(str, paths)), "utf-8")
        first = _classify(scratch, labels, listed, "--report", "page.html")
        corrected = {"id": paths[::100], "class": [path.parent.name for path in paths[::100]]}
        pd.DataFrame(corrected).to_csv(corrections, index=False)
        for more in (["--report", "page.html"], []):
            again = _classify(scratch, labels, listed, "--examples", corrections, *more)
            yield {
                "With the page": str(bool(more)),
                "First run, s": f"{first.seconds:.0f}",
                "Rerun, s": f"{again.seconds:.1f}",
                "Share": f"{again.seconds / first.seconds:.1%}",
            }


def texts() -> Iterator[dict[str, str]]:
    """Accuracy on a sample of each test set, and on all of it. The pipeline uses BART."""
    from transformers import pipeline

    rival = pipeline("zero-shot-classification", "facebook/bart-large-mnli", device="cpu")
    for name in ("home-commands", "flight-questions"):
        folder = data_home() / name
        labels = (folder / "names.txt").read_text("utf-8").split()
        label_of = {names.name(label): label for label in labels}
        found = {}
        for code, more in {"plain cosine": ["--no-adapt"], "classify": []}.items():
            with tempfile.TemporaryDirectory() as scratch:
                found[code] = _classify(scratch, labels, folder / "test.csv", *more)
        sample = found["classify"].table.sample(PIPELINE_TEXTS, random_state=0)
        started = time.perf_counter()
        with hardware.isolated(0, torch.device("cpu"), CORES):
            answers = rival(list(sample["text"]), list(label_of), batch_size=len(labels))
        sample["predicted"] = [label_of[answer["labels"][0]] for answer in answers]
        found["pipeline"] = Finished(sample, time.perf_counter() - started, 0)
        for code, run in found.items():
            yield {
                "Data": name,
                "Code": code,
                "Accuracy": run.accuracy() if code != "pipeline" else "",
                "On the sample": run._replace(table=run.table.loc[sample.index]).accuracy(),
                "Texts/s": f"{len(run.table) / run.seconds:.2f}",
            }


def messages() -> Iterator[dict[str, str]]:
    """Many distinct messages and 100 classes. Each is a real one, and the end of another."""
    real = pd.read_csv(data_home() / "home-commands" / "validation.csv")
    classes = real["class"].unique()
    labels = [*classes, *(f"other {label}" for label in islice(cycle(classes), 100 - len(classes)))]
    rng = np.random.default_rng(0)
    for count in (25_000, 100_000):
        pairs = rng.choice(real["text"], (count, 2))
        with tempfile.TemporaryDirectory() as scratch:
            lines = (f"{first} {second.split()[-1]} {n}" for n, (first, second) in enumerate(pairs))
            Path(scratch, "texts.txt").write_text("\n".join(lines), "utf-8")
            # A command that this process started would count this process's memory as its own.
            run = measure.alone(_classify, scratch, labels, "texts.txt", "--report", "page.html")
        yield {"Messages": f"{count:,}", "s": f"{run.seconds:.0f}", "GB": f"{run.gigabytes:.1f}"}


def _classify(scratch: str, labels: list[str], *arguments: object) -> Finished:
    """In `scratch`, with a cache of vectors of its own."""
    from huggingface_hub.constants import HF_HOME

    Path(scratch, "names.txt").write_text("\n".join(labels), "utf-8")
    command = [sys.executable, "-m", "zslkit", "classify", "--classes", "names.txt"]
    environment = os.environ | {"XDG_CACHE_HOME": scratch, "HF_HOME": HF_HOME}
    environment |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(CORES))
    started = time.perf_counter()
    process = subprocess.Popen(
        [*command, *map(str, arguments)], cwd=scratch, env=environment, stdout=subprocess.PIPE
    )
    assert process.stdout
    printed = process.stdout.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        raise subprocess.CalledProcessError(status, command)
    table = pd.DataFrame(csv.DictReader(io.StringIO(printed)))
    return Finished(table, seconds, usage.ru_maxrss * measure.RSS_UNIT / measure.GB)
