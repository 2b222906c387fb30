"""The notebooks' widgets, as a person meets them in JupyterLab."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import pytest

import zslkit as zk
from zslkit import files

NOTEBOOKS = files.shipped("notebooks")


@pytest.fixture
def lab(tmp_path):
    """The address of a JupyterLab on loopback, with a place for a notebook's name."""
    folders = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR")
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    options += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    environment = os.environ | dict.fromkeys(folders, str(tmp_path / "jupyter"))
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            while not (found := [p.read_text() for p in tmp_path.glob("jupyter/jpserver-*.json")]):
                assert server.poll() is None
                time.sleep(0.5)
            info = json.loads(found[0])
            yield f"{info['url']}lab/tree/{{}}?token={info['token']}"
        finally:
            server.terminate()


def test_pointing_at_a_stray_dot_tells_which_image_it_is_and_why_it_was_misjudged(
    lab, chromium_path
):
    from playwright.sync_api import expect, sync_playwright

    notebook = nbformat.read(NOTEBOOKS / "07_tsne.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    cells = [*code[:2], *(cell for cell in code if "map" in cell.metadata.get("tags", []))]
    notebook.cells = [nbformat.v4.new_code_cell("\n".join(cell.source for cell in cells[:2]))]
    notebook.cells += [nbformat.v4.new_code_cell(cell.source) for cell in cells[2:]]
    nbformat.write(notebook, "map.ipynb")

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=chromium_path)
        page = chromium.new_page(viewport={"width": 1400, "height": 4500})
        page.set_default_timeout(90_000)
        page.goto(lab.format("map.ipynb"))
        page.get_by_text("| Idle").wait_for()
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.get_by_text("Run All Cells", exact=True).click()

        chooser, story = (
            page.locator(".widget-select-multiple select"),
            page.locator(".widget-html"),
        )
        chooser.wait_for()
        options = chooser.locator("option").all_inner_texts()
        worst = min(options, key=lambda text: int(re.search(r"(\d+)%", text)[1]))
        letter = re.search(r":\s(.+),", worst)[1]
        chooser.select_option(index=options.index(worst))
        expect(story).to_contain_text(f"is {letter}, but is taken for", timeout=60_000)

        told = {story.inner_text()}
        box = page.locator(".jupyter-matplotlib-canvas-div").bounding_box()
        for across, down in np.random.default_rng(0).uniform(0.05, [0.6, 0.9], (600, 2)):
            page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
            page.wait_for_timeout(50)
            told.add(story.inner_text())
            if sum("taken for" in text for text in told) > 2:
                break
        chromium.close()

    data = zk.load("glyphs")
    strays = [re.match(r"Row (\d+) is (\S+), but is taken for (\S+)\. (.*)", text) for text in told]
    assert sum(map(bool, strays)) > 2
    for row, true, given, why in (stray.groups() for stray in strays if stray):
        assert data.y[int(row)] == true == letter
        differing = data.classes.columns[data.classes.loc[true] != data.classes.loc[given]]
        assert [name for name in data.classes if f"{name}." in why or f"{name}," in why] == [
            *differing
        ]


@pytest.mark.parametrize(("name", "count"), [("05", 1), ("06", 1), ("07", 2)])
def test_a_committed_notebook_has_a_still_picture_of_each_explorer_and_no_widget(name, count):
    [path] = NOTEBOOKS.glob(f"{name}_*.ipynb")
    cells = nbformat.read(path, as_version=4).cells
    shown = [cell.outputs[-1].data for cell in cells if "\nexplore(" in cell.source]
    assert [set(data) for data in shown] == [{"image/png", "text/plain"}] * count
    assert "jupyter.widget" not in Path(path).read_text("utf-8")
