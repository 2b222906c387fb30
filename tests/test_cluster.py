"""A real `dask scheduler` and real `dask worker` processes, all on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import distributed
import pandas as pd
import pytest
import torch
from toy import SMALL, Ridge, small

import zslkit as zk
from zslkit import files
from zslkit.running import cluster
from zslkit.running.store import Store

pytestmark = pytest.mark.filterwarnings("ignore:.*chance level")
QUICK = small("detc", epochs=3)
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


class Site:
    """A scheduler, with a working directory and a data folder that the caller does not share."""

    def __init__(self, folder):
        self.folder, self.processes, file = folder, [], folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", file)
        self.client = distributed.Client(scheduler_file=file, timeout=60, set_as_default=False)
        self.address = self.client.scheduler.address

    def start(self, *arguments, path=""):
        environment = os.environ | {"PYTHONPATH": str(path), "ZSLKIT_DATA": str(self.folder)}
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        self.processes.append(subprocess.Popen(command, cwd=self.folder, env=environment))
        return self.processes[-1]

    def add(self, count=1, threads=1, memory="4GB", path=""):
        total = len(self.client.nthreads()) + count
        options = [f"--nthreads={threads}", f"--memory-limit={memory}", "--no-nanny"]
        workers = [self.start("worker", self.address, *options, path=path) for _ in range(count)]
        self.client.wait_for_workers(total, timeout=60)
        return workers

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        site.add(2)
        yield site


@pytest.fixture
def empty(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site


def untimed(result):
    return [{k: v for k, v in run.items() if k != "fit_seconds"} for run in result.runs]


def test_results_equal_local_ones_and_a_stored_fit_travels_both_ways(site, toy, capsys):
    method = small("vzsl", epochs=3)
    for task in [{"setting": "gzsl"}, {"setting": "transductive", "shots": 1}]:
        there = zk.run(method, toy, seeds=3, scheduler=site.address, out="out", **task)
        assert untimed(there) == untimed(zk.run(method, toy, seeds=3, **task))
    assert capsys.readouterr().err.count("from a stored fit") == 3
    assert (len(list(Path("out/runs").iterdir())), len(list(Path("out/models").iterdir()))) == (
        6,
        3,
    )
    assert [path.name for path in site.folder.iterdir()] == ["scheduler.json"]


def test_the_features_are_sent_once_for_all_seeds(site, toy, monkeypatch):
    data = zk.Dataset.from_arrays(toy.X + 1, toy.y, toy.classes, unseen=toy.unseen)
    sent, original = [], distributed.Client.submit

    def submit(client, function, first, *arguments, **options):
        sent.append(bytes(first).count(data.X.tobytes()))
        return original(client, function, first, *arguments, **options)

    monkeypatch.setattr(distributed.Client, "submit", submit)
    there = zk.run(QUICK, data, setting="gzsl", seeds=4, scheduler=site.address)
    assert sent == [1, 0, 0, 0, 0]
    assert there.mean == zk.run(QUICK, data, setting="gzsl", seeds=4).mean


def test_a_users_method_runs_on_workers_that_lack_its_file(site, toy):
    assert untimed(zk.run(Ridge(), toy, scheduler=site.address)) == untimed(zk.run(Ridge(), toy))


def test_a_worker_that_dask_has_paused_still_does_its_runs(site, toy):
    site.client.run(
        lambda dask_worker: setattr(dask_worker.memory_manager, "memory_pause_fraction", 0.001)
    )
    while set(site.client.run(lambda dask_worker: dask_worker.status.name).values()) != {"paused"}:
        time.sleep(0.05)
    assert zk.run(QUICK, toy, scheduler=site.address).mean == zk.run(QUICK, toy).mean


def test_a_failed_run_comes_back_with_its_own_message(site, toy):
    with pytest.raises(zk.ZslkitError, match="loss became NaN"):
        zk.run(small("detc", lr=1e20), toy, scheduler=site.address)


def test_run_tune_and_reproduce_take_a_scheduler(site, cli, toy_folder):
    overrides = {"detc": SMALL | {"epochs": 3}}
    values = {"datasets": [str(toy_folder)], "methods": ["detc"], "overrides": overrides}
    Path("p.yaml").write_text(json.dumps(values))

    def both(*arguments):
        there = cli(*arguments, "--out", "there", "--scheduler", site.address)
        assert (there.returncode, f"on the cluster at {site.address}" in there.stderr) == (0, True)
        return there, cli(*arguments, "--out", "here")

    there, here = both("run", "detc", "--params", "p.yaml", "--setting", "gzsl", "--json")
    assert json.loads(there.stdout)["mean"] == json.loads(here.stdout)["mean"]
    there, here = both("tune", "detc", "--params", "p.yaml", "--trials", 2)
    trials = [pd.read_csv(Path(one.stdout.strip()).with_suffix(".csv")) for one in (there, here)]
    pd.testing.assert_frame_equal(*trials)

    outcome = cli("reproduce", "p.yaml", "--only", "04", "--scheduler", site.address)
    assert (outcome.returncode, "on the cluster" in outcome.stderr) == (0, True)
    again = cli("run", "detc", "--params", "p.yaml")
    assert "1 of 1 runs were already stored" in again.stderr


class Mortal(Ridge):
    """Kills the first worker that is given seed 3, in the middle of that run."""

    def _fit(self, X, y, descriptions):
        if self.seed == 3 and not Path("killed").exists():
            Path("killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        super()._fit(X + torch.randn_like(X), y, descriptions)


def test_a_killed_worker_loses_nothing_nor_does_a_killed_scheduler(empty, toy, monkeypatch):
    workers, keep = empty.add(2), Store.keep_record
    there = zk.run(Mortal(), toy, seeds=8, scheduler=empty.address)
    assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}
    Path("killed").touch()
    assert untimed(there) == untimed(zk.run(Mortal(), toy, seeds=8))

    monkeypatch.setattr(Store, "keep_record", lambda *a: (keep(*a), empty.scheduler.kill()))
    with pytest.raises(zk.ZslkitError, match="went away"):
        zk.run(QUICK, toy, seeds=4, scheduler=empty.address, out="out")
    assert len(list(Path("out/runs").iterdir())) == 1


@pytest.mark.parametrize("error", [distributed.comm.CommClosedError, ConnectionResetError])
def test_a_broken_call_is_a_lost_scheduler_before_dask_knows_it(error, site, toy, monkeypatch):
    monkeypatch.setattr(distributed.Client, "nthreads", Mock(side_effect=error))
    with pytest.raises(zk.ZslkitError, match="went away"):
        zk.run(QUICK, toy, scheduler=site.address)


def test_unfit_workers_are_refused_before_any_run(empty, toy, monkeypatch):
    def refused(message):
        with pytest.raises(zk.ZslkitError, match=message):
            zk.run(QUICK, toy, scheduler=empty.address, out="out")

    with monkeypatch.context() as patch:
        patch.setattr(cluster, "WORKER_SECONDS", 0)
        refused("has had no worker")
    shutil.copytree(files.PACKAGE, "other/zslkit")
    with Path("other/zslkit/maths/losses.py").open("a") as file:
        file.write("EDITED = True\n")
    empty.add(path=Path("other").resolve())
    refused("does not run the same zslkit code")
    empty.add(memory="500MB")
    refused("may use 0.5 GB, and needs at least 1.0")
    empty.add(threads=2)
    refused("--nthreads 1")
    assert not list(Path("out").iterdir())


@pytest.mark.parametrize("command", ["run detc", "tune detc", "reproduce --only 04"])
def test_a_scheduler_that_is_down_is_status_2_and_one_message(command, cli, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        outcome = cli(*command.split(), "--scheduler", address)
    assert (outcome.returncode, outcome.stderr.count("Error")) == (2, 1)
    assert f'No Dask scheduler answers at "{address}"' in outcome.stderr
