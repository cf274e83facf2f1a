"""The server as a real process on the loopback address."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from kinlearn.cli.server import MAX_BODY_BYTES

SECRET = "wheat-harvest-of-a-private-customer"


@pytest.fixture(scope="module")
def call(files):
    command = [sys.executable, "-m", "kinlearn", "serve", str(files.news), "--port", "0"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        line = next(line for line in process.stdout if line.startswith("Serving"))
        host, port = re.search(r"http://(.+?):(\d+)", line).groups()
        assert host == "127.0.0.1"

        def request(body=None, path="/predict", **headers):
            connection = HTTPConnection(host, int(port), timeout=120)
            body = json.dumps(body) if isinstance(body, dict) else body
            headers |= {"Content-Type": "application/json"}
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, json.loads(response.read())

        yield request
    finally:
        process.terminate()
    assert SECRET not in process.communicate()[0]


@pytest.mark.parametrize("options", [{}, {"top_k": 2}, {"min_precision": 0.9}])
def test_fifty_clients_at_once_get_predicts_answers(call, files, kinlearn, options):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    out = kinlearn("predict", files.news, files.news_train, "--format=jsonl", *flags).out
    expected = [json.loads(line) for line in out.splitlines()[:100]]
    rows = [json.loads(line) for line in files.news_train.read_text().splitlines()[:100]]
    with ThreadPoolExecutor(50) as clients:
        replies = list(clients.map(lambda row: call({"rows": [row]} | options), rows))
    for (status, reply), wanted in zip(replies, expected, strict=True):
        [answer] = reply["answers"]
        assert status == 200 and answer.pop("scores") == pytest.approx(
            wanted.pop("scores"), abs=2e-6
        )
        assert answer == wanted


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"text": SECRET}, "rows"),
        ({"rows": []}, "rows"),
        ({"rows": [SECRET]}, "rows.0"),
        ({"rows": [{"txt": SECRET}]}, "'text'"),
        ({"rows": [{"text": SECRET}, {"txt": SECRET}]}, "'text'"),
        ({"rows": [{"text": [SECRET]}]}, "'text'"),
        ({"rows": [{"text": SECRET}], "top_k": 0}, "top_k"),
        ({"rows": [{"text": SECRET}], "threshold": {"nope": 0.5}}, "'nope'"),
        ('{"rows": [' + SECRET, "body"),
    ],
)
def test_bad_input_names_the_field(call, body, field):
    status, reply = call(body)
    assert status == 422 and field in reply["detail"]


def test_a_body_past_the_limit_is_refused(call):
    assert call("", **{"Content-Length": str(MAX_BODY_BYTES + 1)})[0] == 413
    assert call(iter([b" " * MAX_BODY_BYTES, b" "]))[0] == 413


def test_health_and_documentation(call):
    assert call(path="/health") == (200, {"status": "ok"})
    question = call(path="/openapi.json")[1]["components"]["schemas"]["Question"]
    assert question["properties"]["rows"]["items"]["required"] == ["text"]
