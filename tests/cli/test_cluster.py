"""Against a real `dask scheduler` with two worker processes, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from joblib import parallel_config

import kinlearn as kl
from kinlearn.cli import cluster as cluster_module
from kinlearn.core.parallel import run_parallel
from kinlearn.core.progress import reporting

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    contact, processes = folder / "scheduler.json", []

    def start(*arguments):
        shared = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", contact]
        command = [sys.executable, "-m", "dask", *arguments, *shared]
        command += ["--dashboard-address", "127.0.0.1:0"]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    def fill():
        while sum(process.poll() is None for process in processes) < 3:
            start("worker", "--nthreads", "1", "--no-nanny")
        client.wait_for_workers(2, timeout=120)

    try:
        start("scheduler", "--port", "0")
        with distributed.Client(
            scheduler_file=contact, timeout=120, set_as_default=False
        ) as client:
            address = json.loads(contact.read_text())["address"]
            yield SimpleNamespace(address=address, client=client, processes=processes, fill=fill)
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def workers(cluster):
    cluster.fill()
    return cluster


def tasks_run(cluster):
    counts = cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)
    return sum(counts.values())


@contextmanager
def killing_a_worker(cluster):
    """Once a first task is done, kill the worker that holds the most data."""
    killed = []

    def listener(title, done, total):
        if not killed and 0 < done < total:
            held = cluster.client.run(lambda dask_worker: (dask_worker.state.nbytes, os.getpid()))
            killed.extend(p for p in cluster.processes if p.pid == max(held.values())[1])
            killed[0].kill()
            killed[0].wait()

    with reporting(listener):
        yield
    assert killed


def test_training_and_predicting_many_files_equal_the_local_result(
    workers, files, kinlearn, tmp_path
):
    remote, before = ["--scheduler", workers.address], tasks_run(workers)
    model = tmp_path / "remote.kin"
    kinlearn("train", files.news_train, "-o", model, *remote)
    after_training = tasks_run(workers)
    inputs = [files.news_test, files.news_train, files.news_test, "--format", "jsonl"]
    assert kinlearn("predict", model, *inputs, *remote).out == (
        kinlearn("predict", files.news, *inputs).out
    )
    assert before < after_training < tasks_run(workers)


def test_a_fit_survives_a_killed_worker(workers):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 30)), rng.integers(3, size=2000)
    metric = kl.BaggedMMC(n_estimators=400, max_samples=300, max_features=8, random_state=0)
    local = metric.fit(X, y).components_
    with parallel_config(backend="dask", client=workers.client), killing_a_worker(workers):
        remote = metric.fit(X, y).components_
    np.testing.assert_array_equal(remote, local)


def test_a_shared_argument_reaches_each_worker_once(workers):
    def copy_of(rows, number):
        time.sleep(0.05)
        rows["values"][0] += 1  # counts the tasks that met this very copy
        return distributed.get_worker().address, rows["values"][0]

    shared = {"values": np.zeros(500_000)}
    with parallel_config(backend="dask", client=workers.client):
        seen = run_parallel(copy_of, [(shared, number) for number in range(12)])
    for address in {address for address, _ in seen}:
        counts = sorted(count for worker, count in seen if worker == address)
        assert np.diff(counts).tolist() == [1] * (len(counts) - 1)


def test_one_job_or_one_remaining_worker_gives_the_same_answer(workers):
    tasks = [(np.arange(size),) for size in range(4)]
    with parallel_config(backend="dask", client=workers.client):
        assert run_parallel(np.sum, tasks, n_jobs=1) == [0, 0, 1, 3]
        leaving = [process for process in workers.processes if process.poll() is None][-1]
        leaving.kill()
        leaving.wait()
        while len(workers.client.nthreads()) > 1:
            time.sleep(0.05)
        assert run_parallel(np.sum, tasks) == [0, 0, 1, 3]


def test_an_unreachable_scheduler_is_one_clear_line(files, kinlearn, monkeypatch, tmp_path):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:  # bound but not listening, so nothing else can answer
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        arguments = ["train", files.news_train, "-o", tmp_path / "m.kin", "--scheduler", address]
        assert f"No Dask scheduler answers at {address}" in kinlearn(*arguments, code=2).err
