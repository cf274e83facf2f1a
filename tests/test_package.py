import ast
import os
import subprocess
import sys
from pathlib import Path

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


def test_predicting_and_the_metric_side_do_not_import_torch():
    script = f"""
import sys, numpy, kinlearn as kl
kl.load({str(ROOT / "tests/storage/format1/text.kin")!r}).explain(["wheat crop"])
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
