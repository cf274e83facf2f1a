"""``kinlearn train``."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import kinlearn
from kinlearn.cli.cluster import running_on
from kinlearn.cli.console import count, progress_bars, say
from kinlearn.cli.options import ColumnFlags, Data, FileFlags, Optimize, Seed, WorkFlags, flag
from kinlearn.cli.report import ReportFile, check_report, write_report
from kinlearn.core.errors import InputError
from kinlearn.core.writing import check_output

if TYPE_CHECKING:
    from kinlearn.io.dataset import Dataset

METRICS = {"auto-metric": "AutoMetric", "bagged-mmc": "BaggedMMC", "mmc": "MMC"}


def train(
    data: Data,
    output: Annotated[Path, flag("Where to save the model.", "MODEL", "--output", "-o")],
    columns: ColumnFlags,
    work: WorkFlags,
    file: FileFlags,
    method: Annotated[
        Literal["branched", "auto-metric", "bagged-mmc", "mmc"] | None,
        flag("By default branched for text or several labels per row, or else auto-metric."),
    ] = None,
    optimize: Optimize = None,
    tree: Annotated[Path | None, flag("Branch along this JSON label tree.", "FILE")] = None,
    device: Annotated[str | None, flag("cpu or cuda.  [default: auto]", "NAME")] = None,
    pairs: Annotated[
        str | None, flag("Learn a distance from similar and dissimilar pairs of rows.", "FILE")
    ] = None,
    report: ReportFile = None,
    seed: Seed = 0,
) -> None:
    """Learn a model from a file of labelled rows.

    No flag is needed if the labels are in a column called label, labels, tags or class.
    """
    check_output(output, [data, tree, pairs])
    if report:
        check_report(report, output, [data, tree, pairs])
    if pairs and method not in (None, "mmc"):
        raise InputError(f"--pairs works with --method mmc, not {method}.")
    from kinlearn.cli.loading import read_training_data
    from kinlearn.io.pairs import read_pairs
    from kinlearn.storage.model_file import save

    network = {"optimize": optimize, "device": device, "structure": tree and _read_tree(tree)}
    network = {name: value for name, value in network.items() if value}
    with running_on(work), progress_bars():
        dataset = read_training_data(data, columns, file, labelled=not pairs)
        chosen = method or ("mmc" if pairs else "branched" if tree else choose_method(dataset))
        if network and chosen != "branched":
            raise InputError(
                f"--optimize, --tree and --device need --method branched, not {chosen}."
            )
        model = build_model(chosen, dataset, seed, work.jobs, **network)
        say(f"Training with --method {chosen}.")
        start = time.perf_counter()
        if pairs:
            model = model.metric.set_params(text_columns=model.text_columns, random_state=seed)
            model.fit_pairs(dataset.X, *read_pairs(pairs, dataset))
        else:
            model.fit(dataset.X, dataset.y, groups=dataset.groups)
    if hasattr(model, "kneighbors") and (dataset.ids or dataset.rows[-1] != len(dataset.rows)):
        dataset.reading.row_names = dataset.ids or dataset.rows.tolist()
    save(model, output, dataset.reading)
    say(f"  {_describe_model(model)}")
    say(f"Saved {output} after {time.perf_counter() - start:.1f} s.")
    if report:
        write_report(report, model, dataset, title=output.stem, held_out=True)


def choose_method(data: "Dataset") -> str:
    """Return "auto-metric" for a table with one class per row, and otherwise "branched"."""
    one_class = isinstance(data.y, list) and all(len(row) == 1 for row in data.y)
    one_class = one_class or getattr(data.y, "ndim", 0) == 1
    return "auto-metric" if one_class and not data.text_columns else "branched"


def build_model(method: str, data: "Dataset", seed: int, jobs: int | None, **network: Any) -> Any:
    """Return the unfitted classifier for a --method."""
    shared: dict[str, Any] = {
        "text_columns": data.text_columns,
        "random_state": seed,
        "n_jobs": jobs,
    }
    if method == "branched":
        return kinlearn.BranchedClassifier(**network, **shared)
    return kinlearn.MetricKNN(getattr(kinlearn, METRICS[method])(), **shared)


def _read_tree(path: Path) -> Any:
    try:
        return kinlearn.LabelTree.from_json(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _describe_model(model: Any) -> str:
    if hasattr(model, "label_tree_"):
        return f"Branches per layer: {', '.join(map(str, model.label_tree_.branch_counts))}."
    metric = getattr(model, "metric_", model)
    choice = f" ({metric.chosen_})" if hasattr(metric, "chosen_") else ""
    vote = f"; {count(model.n_neighbors_, 'neighbour')} per vote" if metric is not model else ""
    return f"Learned a distance in {count(len(metric.components_), 'dimension')}{choice}{vote}."
