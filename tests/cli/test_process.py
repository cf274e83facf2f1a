"""What only a whole process shows: imports, pipes and signals."""

import signal
import subprocess
import sys
import threading
from contextlib import suppress
from subprocess import PIPE

import pytest


def start(*arguments, python=()):
    command = [sys.executable, *python, "-m", "kinlearn", *map(str, arguments)]
    return subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0)


def imported_by(*arguments):
    process = start(*arguments, python=["-X", "importtime"])
    report = process.communicate()[1].decode()
    assert process.returncode == 0, report[-500:]
    return {line.rpartition("|")[2].strip() for line in report.splitlines()}


def test_help_imports_no_heavy_library():
    modules = imported_by("--help")
    assert "typer" in modules and not modules & {"numpy", "pandas", "rich", "torch"}


def test_predicting_does_not_import_torch(files):
    modules = imported_by("predict", files.news, files.news_test)
    assert "numpy" in modules and "torch" not in modules


def test_predict_answers_an_endless_pipe_and_ends_quietly_when_its_reader_leaves(files):
    def feed():
        with suppress(OSError, ValueError):
            while True:
                process.stdin.write(b'{"text": "wheat harvest said the barley report"}\n' * 1000)

    with start("predict", files.news, "-") as process:
        threading.Thread(target=feed, daemon=True).start()
        assert process.stdout.readline() == b"labels,scores\n"
        assert process.stdout.readline().startswith(b'"grain, raw"')
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_stopping_train_keeps_the_old_model(files, tmp_path, number):
    model = tmp_path / "model.kin"
    model.write_bytes(b"the old model")
    with start("train", files.news_train, "-o", model) as process:
        next(line for line in process.stderr if line.startswith(b"Training"))
        process.send_signal(number)
        assert process.stderr.read() == b""
    assert process.returncode in (128 + number, -number)  # a shell shows both alike
    assert model.read_bytes() == b"the old model" and list(tmp_path.iterdir()) == [model]


STOPPED_IN_A_CALLBACK = """
import ctypes, signal, sys, time
from kinlearn import cli

def run(arguments):
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(int(arguments[0])))()
    try:
        for _ in range(500):
            time.sleep(0.01)
    except KeyboardInterrupt:
        return 130
    return 0

cli.run = run
cli.main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_inside_a_c_callback_is_not_lost(number):
    command = [sys.executable, "-c", STOPPED_IN_A_CALLBACK, str(int(number))]
    process = subprocess.run(command, capture_output=True, check=False)
    assert (process.returncode, process.stderr) == (128 + number, b"")
