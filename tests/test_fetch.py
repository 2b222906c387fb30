import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest
from toy import problem, write_xlsa17

import zslkit as zk
from zslkit.data import fetch

SIZES = fetch.Sizes(300, 24, 6, 192, 48, 60, 6, 24)


def archive(folder, names=("CUB", "SUN"), extra=None, **changes):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as target:
        for name in names:
            for path in write_xlsa17(folder / "source", problem(), **changes).iterdir():
                target.write(path, f"xlsa17/data/{name}/{path.name}")
        if extra:
            target.writestr(extra, "not asked for")
    return buffer.getvalue()


@pytest.fixture
def server(monkeypatch):
    """Serves `server.body` on loopback, in place of the real address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.requests += 1
            self.send_response(httpd.status)
            self.send_header("Content-Length", str(len(httpd.body) + httpd.withheld))
            self.end_headers()
            self.wfile.write(httpd.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.requests, httpd.status, httpd.withheld, httpd.body = 0, 200, 0, b""
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(fetch, "URL", f"http://127.0.0.1:{httpd.server_port}/xlsa17.zip")
        monkeypatch.setattr(fetch, "SENTENCES_URL", fetch.URL.replace("xlsa17.zip", "sent.mat"))
        monkeypatch.setattr(fetch, "PUBLISHED", {"CUB": SIZES, "SUN": SIZES})
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield httpd
        httpd.shutdown()


def test_fetch_shows_progress_records_the_hash_and_downloads_once(server, cli, home, toy, tmp_path):
    server.body = archive(tmp_path, extra="../stray.txt")
    first = cli("fetch", "xlsa17")
    assert first.returncode == 0
    assert "100%" in first.stderr
    assert zk.load("SUN").fingerprint == toy.fingerprint
    receipt = json.loads((home / "xlsa17.json").read_text())
    assert receipt["sha256"] == hashlib.sha256(server.body).hexdigest()
    assert sorted(path.name for path in home.iterdir()) == ["CUB", "SUN", "xlsa17.json"]
    assert not list(tmp_path.rglob("stray.txt"))
    assert cli("fetch", "xlsa17").returncode == 0
    assert server.requests == 1


def test_a_mirror_is_used_when_named(server, cli, home, tmp_path):
    server.body, mirror = archive(tmp_path), fetch.URL.replace("xlsa17.zip", "mirror.zip")
    assert cli("fetch", "xlsa17", "--url", mirror).returncode == 0
    assert json.loads((home / "xlsa17.json").read_text())["url"] == mirror


def test_a_damaged_file_is_replaced_and_nothing_of_the_users_is_lost(server, cli, home, tmp_path):
    server.body = archive(tmp_path)
    cli("fetch", "xlsa17")
    (home / "CUB/res101.mat").write_text("damaged")
    (home / "CUB/mine.mat").write_text("mine")
    assert cli("fetch", "xlsa17").returncode == 0
    assert len(zk.load("CUB").X) == 300
    assert (home / "CUB/mine.mat").read_text() == "mine"
    assert [path.read_text() for path in home.glob("CUB/res101.mat.*.bak")] == ["damaged"]


@pytest.mark.parametrize(
    ("serve", "message"),
    [
        (lambda folder: {"status": 404}, "Could not download"),
        (lambda folder: {"body": archive(folder)[:999], "withheld": 99}, "Could not download"),
        (lambda folder: {"body": b"<html>Sign in</html>"}, "not the xlsa17 archive"),
        (lambda folder: {"body": archive(folder, names=["CUB"])}, "SUN/res101.mat"),
        (
            lambda folder: {"body": archive(folder, test_seen_loc=problem()["test_seen_loc"][1:])},
            "test seen rows: 47, published: 48",
        ),
    ],
    ids=["missing", "cut off", "not a zip", "incomplete", "other contents"],
)
def test_a_bad_download_is_one_message_and_leaves_nothing(serve, message, server, cli, home):
    vars(server).update(serve(home.parent))
    outcome = cli("fetch", "xlsa17")
    assert outcome.returncode == 2
    assert message in outcome.stderr
    assert list(home.iterdir()) == []


def test_an_unknown_download_makes_no_request(server, cli):
    assert "It comes with xlsa17" in cli("fetch", "CUB").stderr
    assert server.requests == 0


def test_cubs_sentences_are_kept_only_with_the_known_hash(server, cli, home, monkeypatch):
    server.body = (write_xlsa17(home / "CUB", problem()) / "att_splits.mat").read_bytes()
    assert "wrong SHA-256" in cli("fetch", "cub-sent").stderr
    assert not (home / "CUB/sent_splits.mat").exists()

    monkeypatch.setattr(fetch, "SENTENCES_SHA256", hashlib.sha256(server.body).hexdigest())
    assert [cli("fetch", "cub-sent").returncode for _ in "12"] == [0, 0]
    assert zk.load("CUB", embeddings="sent").embeddings == "sent"
    assert server.requests == 2


def test_a_study_downloads_only_when_told_to(server, tmp_path):
    server.body = archive(tmp_path)
    assert zk.Study({"datasets": ["CUB", "SUN"]}).datasets == []
    assert server.requests == 0
    study = zk.Study({"datasets": [{"data": name, "fetch": True} for name in ("CUB", "SUN")]})
    assert [data.name for data in study.datasets] == ["CUB", "SUN"]
    assert server.requests == 1


def test_a_failed_download_is_tried_once_and_its_cells_are_not_run(server, cli):
    server.status = 503
    outcome = cli("reproduce", "detc_paper.yaml", "--only", "04")
    assert (outcome.returncode, server.requests) == (0, 1)
    assert outcome.stderr.index("SUN (res101, att, proposed) will not") < outcome.stderr.index(
        "0 of 1 notebooks"
    )
    ours = pd.read_csv("results/tables/detc_table1.csv").query("source == 'this kit'")
    assert ours["outcome"].tolist() == ["not run"] * 3 * 13  # DETC and twelve rivals
