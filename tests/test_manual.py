"""The README's examples run as printed, and the manual names all that is public."""

import dataclasses
import re
import shlex
from pathlib import Path

import pytest
import typer.main
from sklearn.base import BaseEstimator

import zslkit as zk
from zslkit.commands.cli import app
from zslkit.methods.registry import METHODS
from zslkit.protocol.params import Params
from zslkit.protocol.result import Result

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
README = PAGES[ROOT / "README.md"]
CODE = " ".join(re.findall(r"```.*?```|`[^`]+`", " ".join(PAGES.values()), re.DOTALL))
NAMED = set(re.findall(r"--[\w-]+|\w+", CODE))


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL))


def commands(*start):
    lines = [shlex.split(line, comments=True) for line in blocks("sh").splitlines()]
    found = [words[len(start) :] for words in lines if tuple(words[: len(start)]) == start]
    assert found
    return found


def test_the_readmes_python_example_recognises_unseen_letters():
    names = {}
    exec(blocks("python"), names)
    truth = names["data"].y[names["data"].test_unseen]
    assert (names["predicted"] == truth).mean() > 0.4  # chance: 0.012


def test_the_readmes_run_command_scores_each_seed(cli, toy_folder):
    for arguments in commands("zslkit", "run"):
        outcome = cli("run", *arguments, "--data", toy_folder)
        assert outcome.returncode == 0
        assert float(outcome.stdout.splitlines()[-2].split()[3]) > 60  # the mean H


def test_the_readmes_other_commands_name_real_targets_and_sound_params_files():
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {target for [target] in commands("make")} <= set(targets)
    for [name] in commands("zslkit", "reproduce"):
        assert all(options.fetch for options in Params.read(Path(name)).datasets)


@pytest.mark.parametrize("cls", [zk.Dataset, zk.Study, Result, *METHODS.values()])
def test_the_manual_names_each_public_member(cls):
    members = set(dir(cls)) - set(dir(BaseEstimator))
    if issubclass(cls, zk.Method):  # `zslkit methods` lists the settings
        members -= {*cls().get_params()}
    elif dataclasses.is_dataclass(cls):
        members |= {field.name for field in dataclasses.fields(cls)}
    assert {m for m in members - NAMED if not re.match(r"_|set_\w+_request", m)} == set()


def test_the_manual_names_each_export_command_and_option():
    program = typer.main.get_command(app).commands
    flags = {o for c in program.values() for p in c.params for o in p.opts if o.startswith("--")}
    assert {*zk.__all__, *program, *flags} - NAMED == set()


def test_each_link_within_the_manual_leads_somewhere():
    for path, page in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page):
            target = (path.parent / file).resolve() if file else path
            assert target.exists(), (path, file)
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
            assert anchor in ["", *anchors], (path, anchor)
