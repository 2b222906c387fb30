import gc
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from hypothesis import settings
from pictures import photos, tiny_models  # noqa: F401
from toy import problem, write_xlsa17

import zslkit as zk

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# Downloaded models stay where they are, although each test gets a cache of its own.
os.environ.setdefault(
    "HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "huggingface"))
)
gc.set_threshold(50_000)  # each full collection walks all of torch and pandas
REAL_DATA = os.environ.get("ZSLKIT_DATA")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test gets an empty data folder, and a working directory of its own."""
    monkeypatch.setenv("ZSLKIT_DATA", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def toy_folder(tmp_path_factory):
    return write_xlsa17(tmp_path_factory.mktemp("data") / "toy", problem())


@pytest.fixture(scope="session")
def toy(toy_folder):
    return zk.load(toy_folder)


@pytest.fixture
def real():
    """The path of a benchmark file under ZSLKIT_DATA. Skips the test if it is not there."""

    def find(name):
        if not REAL_DATA or not Path(REAL_DATA, name).exists():
            pytest.skip(f"ZSLKIT_DATA has no {name}")
        return Path(REAL_DATA, name)

    return find


def program(*names):
    """The first that is installed. With none, the test is skipped, but under CI it fails."""
    for name in names:
        if path := shutil.which(name):
            return path
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


@pytest.fixture
def pdflatex():
    """Compiles a document, and returns the log."""
    command = [program("pdflatex"), "-halt-on-error", "paper.tex"]

    def compile_text(text):
        Path("paper.tex").write_text(text, "utf-8")
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout
        return done.stdout

    return compile_text


@pytest.fixture
def chromium_path():
    return program("chromium", "google-chrome")


@pytest.fixture
def browser(chromium_path):
    """Opens a file in Chromium, at a phone's width unless told otherwise."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=chromium_path)

        def show(path, width=390, **options):
            page = chromium.new_page(
                viewport={"width": width, "height": 800}, offline=True, **options
            )
            page.goto(Path(path).resolve().as_uri())
            return page

        yield show
        chromium.close()


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs `zslkit` in this process, which saves importing torch each time."""
    from zslkit.commands.cli import main

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["zslkit", *map(str, arguments)])
        monkeypatch.setattr(sys, "path", [*sys.path])
        monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code, *capsys.readouterr())

    return call
