import ast
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import kinlearn as kl
from kinlearn.features.encoder.source import ENGLISH
from kinlearn.storage.tags import CLASSES, tagged_class

ROOT = Path(__file__).parents[1]
LAYERS = [
    *("core", "data", "features", "decisions", "metric", "multilabel"),
    *("storage", "io", "jobs", "report", "cli"),
]


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_only_up_the_layers():
    against = {
        path.relative_to(ROOT / "src/kinlearn").as_posix()
        for place, package in enumerate(LAYERS)
        for path in (ROOT / "src/kinlearn" / package).rglob("*.py")
        for name in imported_names(path)
        if name.startswith(tuple(f"kinlearn.{later}" for later in LAYERS[place + 1 :]))
    }
    assert against == {"core/notebook.py"}


def test_only_the_encoder_and_plain_networks_import_torch():
    script = f"""
import sys, numpy, kinlearn as kl
kl.load({str(ROOT / "tests/storage/format1/text.kin")!r}).explain(["wheat crop"])
for model in (kl.MetricKNN(), kl.BranchedClassifier()):
    model.fit(numpy.arange(120.0).reshape(60, 2), [0, 1] * 30)
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_predict_command_answers_as_python_does_without_scikit_learn(corpus, tmp_path):
    model = kl.TextClassifier(effort="fast").fit(corpus.texts[:300], corpus.labels[:300])
    kl.save(model, tmp_path / "model.kin")
    (tmp_path / "new.txt").write_text("\n".join(corpus.texts[300:310]), encoding="utf-8")
    script = "import sys; sys.modules['sklearn'] = None; import kinlearn.__main__"
    command = [sys.executable, "-c", script, "predict", "model.kin", "new.txt", "--format", "jsonl"]
    lines = subprocess.check_output([*command, "--input-format", "text"], cwd=tmp_path).splitlines()
    found = [sorted(json.loads(line)["labels"]) for line in lines]
    assert found == model.predict(corpus.texts[300:310])


def test_the_light_requirements_are_the_packages_own_without_pytorch():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    full = {*project["dependencies"], *project["optional-dependencies"]["serve"]}
    light = set((ROOT / "requirements-light.txt").read_text("utf-8").splitlines()[1:])
    assert light < full
    assert {re.split("[<>=]", line)[0] for line in full - light} == {"torch", "transformers"}


def test_without_pytorch_a_model_learns_from_words_and_says_why(corpus, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr("kinlearn.multilabel.learners.text.suitable_encoder", lambda texts: ENGLISH)
    rows = corpus.texts[:200], corpus.labels[:200]
    [note] = kl.TextClassifier().fit(*rows).notes_
    assert "needs PyTorch" in note and "words alone" in note
    for asked in ({"effort": "best"}, {"encoder": "some/name"}, {"base": None}, {"device": "cuda"}):
        with pytest.raises(kl.InputError, match="needs PyTorch"):
            kl.TextClassifier(**asked).fit(*rows)


def test_every_tagged_class_can_be_found_by_its_tag():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    tags = re.findall(r' _tag = "(.+)"', source)
    assert sorted(tags) == sorted(CLASSES)
    assert [tagged_class(tag)._tag for tag in tags] == tags


def test_fresh_and_cached_machine_code_give_the_same_metric(tmp_path):
    script = """
import numpy, kinlearn as kl
X = numpy.random.default_rng(0).normal(size=(600, 30))
print(kl.BaggedMMC(40, 300, 8, random_state=0).fit(X, [0, 1, 2] * 200).components_.tolist())
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (
        subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(2)
    )
    assert fresh == cached


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    run("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", "site", ROOT)
    assert run("-c", "import kinlearn; print(kinlearn.__file__)").startswith(str(tmp_path))
    assert (tmp_path / "site/kinlearn/py.typed").exists()
    assert "wheat" in run("-m", "kinlearn", "demo", "--report", "report.html")
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")
