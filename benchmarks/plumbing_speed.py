"""Reading a large CSV beside pandas, and one request to the server beside a call in Python."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import best_time, print_table
from pyarrow import csv

import kinlearn as kl
from kinlearn.io.demo_data import generate_corpus


def reading(folder):
    rng, corpus = np.random.default_rng(0), generate_corpus(100_000, n_words=60)
    numbers = pd.DataFrame(rng.normal(size=(300_000, 50)).round(4)).add_prefix("x")
    tables = {
        "300,000 x 50 numbers": numbers.assign(label=rng.choice(["a", "b"], len(numbers))),
        "100,000 texts": pd.DataFrame(
            {"text": corpus.texts, "labels": map(";".join, corpus.labels)}
        ),
    }
    rows, path = [], folder / "rows.csv"
    for name, table in tables.items():
        csv.write_csv(pa.table(table), path)
        ours, theirs = (
            best_time(lambda: kl.read_dataset(path)),
            best_time(lambda: pd.read_csv(path)),
        )
        rows.append([name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.1f}x"])
    print_table("Reading CSV", ["file", "read_dataset", "pandas.read_csv", "time"], rows)


def median_ms(work, items):
    times = []
    for item in items:
        start = time.perf_counter()
        work(item)
        times.append(time.perf_counter() - start)
    return 1000 * np.median(times)


def serving(folder):
    corpus = generate_corpus(1500)
    model = kl.TextClassifier(effort="fast").fit(corpus.texts[:1000], corpus.labels[:1000])
    kl.save(model, folder / "model.kin")
    command = [sys.executable, "-m", "kinlearn", "serve", folder / "model.kin", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            connection = HTTPConnection(re.search(r"http://([\d.:]+)", server.stderr.readline())[1])

            def request(text):
                body = json.dumps({"rows": [{"text": text}]}).encode()
                connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
                return json.loads(connection.getresponse().read())["answers"]

            served = median_ms(request, corpus.texts[1000:])
        finally:
            server.terminate()
    direct = median_ms(lambda text: model.predict([text]), corpus.texts[1000:])
    row = [f"{value:.2f} ms" for value in (served, direct, served - direct)]
    print_table("One text", ["over HTTP", "in Python", "difference"], [row])


if __name__ == "__main__":
    parts = {"reading": reading, "serving": serving}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    with tempfile.TemporaryDirectory() as scratch:
        for name in parser.parse_args().only or parts:
            parts[name](Path(scratch))
