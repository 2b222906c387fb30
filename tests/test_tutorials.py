"""Each tutorial, followed word for word."""

import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(__file__).parent.parent / "docs/tutorials"
BLOCK = re.compile(r"(.*?)```(\w+)\n(.*?)```", re.DOTALL)


def steps(name, cli):
    """Saves each file under the name that the text gives it, and yields each command's output."""
    for before, language, block in BLOCK.findall((FOLDER / name).read_text("utf-8")):
        if language != "sh":
            Path(re.findall(r" as `(\S+)`", before)[-1]).write_text(block, "utf-8")
            continue
        for line in block.splitlines():
            command, _, target = line.partition(" > ")
            outcome = cli(*shlex.split(command)[1:])
            assert outcome.returncode == 0, outcome.stderr
            if target:
                Path(target).write_text(outcome.stdout, "utf-8")
            yield outcome.stdout


def test_reproduce_a_table_and_read_its_verdicts(cli):
    [printed] = steps("reproduce.md", cli)
    page = Path(printed.strip()).read_text("utf-8")
    assert "DETC Table 1" in page
    table = pd.read_csv("results/tables/detc_table1.csv").dropna(subset="seeds")
    assert set(table["method"]) == {"DETC", "ESZSL", "SAE"}
    [claim] = pd.read_csv("results/tables/claims.csv").dropna(subset="difference").itertuples()
    assert (claim.splits, claim.verdict) == (3, "holds")


def test_change_a_loss_and_compare_it_fairly(cli):
    try:
        *_, on_test = steps("change-a-loss.md", cli)
    finally:
        with suppress(KeyError):
            del sys.modules["smooth"]
    assert "SmoothVZSL differs from VZSL in smoothing=0.01." in on_test
    assert "from 3 seeds" in on_test
    assert len(list(Path("results/comparisons").glob("*.pdf"))) == 3


@pytest.mark.pretrained
@pytest.mark.real_data
def test_classify_correct_and_sort(cli, real, browser):
    Path("photos").mkdir()
    for name in ("dress", "hat", "shoes"):
        for number, image in enumerate(sorted(real(f"clothes/test/{name}").iterdir())[:4]):
            Path(f"photos/{name}-{number}.jpg").write_bytes(image.read_bytes())
    commands = steps("classify.md", cli)
    next(commands)
    first = pd.read_csv("answers.csv")
    assert (first["predicted"] == first["id"].str.partition("-")[0]).mean() > 0.9

    page = browser("review.html", 1280)
    page.locator(".card", has_text="hat-0.jpg").first.click()
    page.keyboard.press("n")
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("corrections.csv")
    assert page.inner_text("#command") in (FOLDER / "classify.md").read_text("utf-8")
    list(commands)
    assert Path("sorted/none of these/hat-0.jpg").exists()
    tickets = pd.read_csv("tickets-answered.csv", dtype=str)
    is_wrong = tickets["predicted"] != Path("topics.txt").read_text().splitlines() * 2
    assert list(tickets["number"][is_wrong]) == ["004"]
    assert tickets["confidence"].astype(float).idxmin() == 3
