"""``kinlearn compare``."""

import json
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from kinlearn.cli.cluster import running_on
from kinlearn.cli.console import as_table, count, progress_bars, say, show
from kinlearn.cli.options import ColumnFlags, Data, FileFlags, Json, Seed, WorkFlags, flag
from kinlearn.cli.train import METRICS, build_model
from kinlearn.core.errors import require_choice

if TYPE_CHECKING:
    import pandas as pd

    from kinlearn.io.dataset import Dataset


def compare(
    data: Data,
    columns: ColumnFlags,
    work: WorkFlags,
    file: FileFlags,
    test: Annotated[
        str | None, flag("Score on this file, in place of cross-validation.", "DATA")
    ] = None,
    folds: Annotated[int, Option(help="Folds of cross-validation.", metavar="N", min=2)] = 5,
    method: Annotated[
        list[str] | None,
        flag("A method of `train` to try; repeatable.  [default: those that suit]", "NAME"),
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Is kinlearn worth it on your data? Score it beside plain baselines."""
    for name in method or ():
        require_choice("--method", name, ["branched", *METRICS])
    from kinlearn import report
    from kinlearn.cli.loading import read_training_data

    with running_on(work), progress_bars():
        dataset = read_training_data(data, columns, file)
        given = _read_test(test, dataset, file) if test else None
        methods = method or ["branched", *([] if dataset.text_columns else ["auto-metric"])]
        grouped = f", keeping each {columns.group!r} together" if columns.group else ""
        how = f"on {count(len(given.rows), 'test row')}" if given else f"by {folds} folds{grouped}"
        say(f"Comparing {how}.")
        results = report.compare(
            {f"kinlearn {name}": build_model(name, dataset, seed, work.jobs) for name in methods},
            dataset.X,
            dataset.y,
            groups=dataset.groups,
            test=(given.X, given.y) if given else None,
            n_folds=folds,
            text_columns=dataset.text_columns,
            n_jobs=work.jobs,
            random_state=seed,
        )
    if as_json:
        print(json.dumps(results.reset_index().to_dict("records"), indent=2), flush=True)
        return
    show(comparison_table(results))
    spread = "resamples of the test rows" if given else "the folds"
    say(f"± is the standard deviation over {spread}; seconds are for one fit and prediction.")


def comparison_table(results: "pd.DataFrame") -> str:
    """Lay out what `kinlearn.report.compare` returned, best first."""
    measures = [name for name in results if f"{name}_sd" in results]
    rows = [["method", *measures, "seconds"]]
    for method, line in results.sort_values(measures[0], ascending=False, kind="stable").iterrows():
        scores = [f"{line[name]:.3f} ± {line[f'{name}_sd']:.3f}" for name in measures]
        rows.append([str(method), *scores, f"{line.seconds:.2f}"])
    return as_table(rows)


def _read_test(path: str, training: "Dataset", file: FileFlags) -> "Dataset":
    """Read the test file as it would be read for a model trained on `training`."""
    from kinlearn.cli.loading import read_test_data
    from kinlearn.data.labels import LabelCodec
    from kinlearn.features.columns import ColumnEncoder

    labels = LabelCodec().fit(training.y)
    columns = ColumnEncoder(training.text_columns).fit(training.X)
    model = SimpleNamespace(columns_=columns, labels_=labels, classes_=labels.classes_)
    return read_test_data(path, model, training.reading, file)
