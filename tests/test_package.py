import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LEVELS = {"core": 0, "metric": 1, "multilabel": 1, "io": 2, "report": 3, "cli": 4}


@pytest.mark.parametrize("package", LEVELS)
def test_imports_point_only_up_the_layers(package):
    allowed = {name for name, level in LEVELS.items() if level < LEVELS[package]} | {package}
    for path in (ROOT / "src/kinlearn" / package).glob("*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("kinlearn."):
                assert node.module.split(".")[1] in allowed, path


def test_predicting_and_the_metric_side_do_not_import_torch():
    script = f"""
import sys, numpy, kinlearn as kl
kl.load({str(ROOT / "tests/io/saved_models/text.kin")!r}).explain(["wheat crop"])
kl.MetricKNN().fit(numpy.arange(40.0).reshape(20, 2), [0, 1] * 10)
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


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
