"""The README's examples run as printed, and the manual names all that is public."""

import re
import shlex
from pathlib import Path

import interface
import pytest
import typer.main
from toy import Ridge, fit

import zslkit as zk
from zslkit.commands.cli import app
from zslkit.methods.registry import METHODS
from zslkit.protocol.params import Params
from zslkit.protocol.result import Result

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
PAGES |= {path: path.read_text("utf-8") for path in ROOT.glob("docs/tutorials/*.md")}
README = PAGES[ROOT / "README.md"]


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


@pytest.mark.filterwarnings("ignore:.*drawn at random")
def test_the_readmes_compare_command_tests_the_second_method(cli, toy_folder):
    [arguments] = commands("zslkit", "compare")
    assert re.search(r"SAE .*\[.*, .*\]", cli("compare", *arguments, "--data", toy_folder).stdout)


def test_the_readmes_other_commands_name_real_targets_and_sound_params_files():
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {target for [target] in commands("make")} <= set(targets)
    for [name] in (words for words in commands("zslkit", "reproduce") if "--data" not in words):
        assert all(options.fetch for options in Params.read(Path(name)).datasets)


def explained(owner):
    """The names that the manual's tables explain as `owner.name`, each in a row's first cell."""
    cells = re.findall(r"^\| (.*?) \| \S.* \|$", "\n".join(PAGES.values()), re.MULTILINE)
    return set(re.findall(rf"`{owner}\.(\w+)", " ".join(cells)))


@pytest.mark.parametrize(
    ("owner", "classes"),
    [
        ("data", [zk.Dataset]),
        ("study", [zk.Study]),
        ("result", [Result]),
        ("model", METHODS.values()),
    ],
)
def test_the_manual_explains_each_public_member_and_no_other(owner, classes, toy):
    members = {name for cls in classes for name in interface.members(cls)} - {"from_arrays"}
    if owner == "model":  # `help()` explains the parameters, and test_methods.py checks that
        members -= {name for cls in classes for name in cls().get_params()}
    instance = {"study": zk.Study({"datasets": [toy]}), "model": fit(Ridge(), toy)}.get(owner, toy)
    assert members - explained(owner) == set()
    assert explained(owner) - members - set(vars(instance)) == set()


def test_the_manual_explains_each_export():
    assert explained("zk") == set(zk.__all__)


@pytest.mark.parametrize(("name", "command"), typer.main.get_command(app).commands.items())
def test_the_manual_gives_each_command_with_exactly_its_options(name, command):
    texts = "".join(re.findall(r"```text\n(.*?)```", "".join(PAGES.values()), re.DOTALL))
    [synopsis] = re.findall(rf"^zslkit {name} .*(?:\n .*)*", texts, re.MULTILINE)
    for group, options in re.findall(r"^([A-Z]+): (.*)", texts, re.MULTILINE):
        synopsis = synopsis.replace(group, options)
    flags = {flag for option in command.params for flag in option.opts if flag.startswith("--")}
    assert set(re.findall(r"--[\w-]+", synopsis)) == flags


def test_each_link_within_the_manual_leads_somewhere():
    for path, page in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page):
            target = (path.parent / file).resolve() if file else path
            assert target.exists(), (path, file)
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
            assert anchor in ["", *anchors], (path, anchor)
