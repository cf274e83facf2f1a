"""``kinlearn compare``."""

import json
from typing import TYPE_CHECKING, Annotated

from typer import Option

from kinlearn.cli.cluster import running_on
from kinlearn.cli.console import as_table, count, progress_bars, say, show
from kinlearn.cli.describing import read_training_data, say_notes, say_read
from kinlearn.cli.options import (
    ColumnFlags,
    Data,
    EncoderFlags,
    FileFlags,
    Json,
    Seed,
    WorkFlags,
    flag,
    given,
)

if TYPE_CHECKING:
    import pandas as pd


def compare(
    data: Data,
    columns: ColumnFlags,
    encoder: EncoderFlags,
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
    from kinlearn.jobs.compare import compare_dataset, read_test

    with running_on(work), progress_bars():
        dataset = read_training_data([data], columns, file)
        given_rows = read_test(test, dataset, file.options()) if test else None
        how = f"by {folds} folds" + (
            f", keeping each {columns.group[0]!r} together" if columns.group else ""
        )
        if given_rows:
            say_read(len(given_rows.rows), given_rows.name, given_rows.found)
            say_notes(given_rows.notes)
            how = f"on {count(len(given_rows.rows), 'test row')}"
        say(f"Comparing {'on the latest rows' if columns.time and not test else how}.")
        results = compare_dataset(dataset, method, given_rows, folds, seed, **given(encoder))
    if as_json:
        print(
            json.dumps(
                results.reset_index().replace({float("nan"): None}).to_dict("records"), indent=2
            ),
            flush=True,
        )
        return
    show(comparison_table(results))
    spread = "resamples of the test rows" if test or columns.time else "the folds"
    say(f"± is the standard deviation over {spread}; seconds are for one fit and prediction.")


def comparison_table(results: "pd.DataFrame") -> str:
    """Lay out what `compare` returned, best first."""
    measures = [name for name in results if f"{name}_sd" in results]
    rows = [["method", *measures, "seconds"]]
    for method, line in results.sort_values(measures[0], ascending=False, kind="stable").iterrows():
        scores = [
            f"{line[n]:.3f} ± {line[f'{n}_sd']:.3f}" if line[n] >= 0 else "-" for n in measures
        ]
        rows.append([str(method), *scores, f"{line.seconds:.2f}"])
    return as_table(rows)
