"""The commands that improve the labels: audit and suggest."""

from typing import Annotated

from typer import Option

from kinlearn.cli.cluster import running_on
from kinlearn.cli.console import count, progress_bars, say
from kinlearn.cli.describing import read_training_data
from kinlearn.cli.options import (
    ColumnFlags,
    Data,
    DataFiles,
    EncoderFlags,
    FileFlags,
    ModelFile,
    OutputFlags,
    Seed,
    WorkFlags,
    given,
)


def audit(
    data: DataFiles,
    out: OutputFlags,
    columns: ColumnFlags,
    encoder: EncoderFlags,
    work: WorkFlags,
    file: FileFlags,
    seed: Seed = 0,
) -> None:
    """List the rows whose labels are probably wrong, most suspect first."""
    form = out.check(data)
    from kinlearn.io.results import render, write_results
    from kinlearn.jobs.audit import LIKELY_WRONG
    from kinlearn.jobs.sheets import audit_sheet

    with running_on(work), progress_bars():
        dataset = read_training_data(data, columns, file)
        sheet = audit_sheet(dataset, random_state=seed, **given(encoder))
    write_results([render(sheet, form)], out.output, form)
    likely = int((sheet["score"] > LIKELY_WRONG).sum())
    say(f"Listed {len(sheet['row']):,} of {len(dataset.rows):,} rows; {likely} very likely wrong.")


def suggest(
    model: ModelFile,
    data: Data,
    out: OutputFlags,
    file: FileFlags,
    n: Annotated[int, Option("-n", help="How many rows to pick.", metavar="N", min=1)] = 100,
) -> None:
    """Pick the rows to label next.

    Fill in the sheet's empty label column, and give it to `train` beside your other files.
    """
    form = out.check([model, data])
    from kinlearn.io.results import render, write_results
    from kinlearn.jobs.evaluate import require_classifier
    from kinlearn.jobs.sheets import suggestion_sheet
    from kinlearn.storage.model_file import load

    fitted = require_classifier(load(model))
    fitted.n_jobs = None
    with progress_bars():
        sheet = suggestion_sheet(fitted, data, file.options(), n)
    write_results([render(sheet, form)], out.output, form)
    none = " Write [] for a row that has no label." * fitted.labels_.multilabel_
    say(f"Picked {count(len(sheet['suggested scores']), 'row')}. `train` skips blank ones.{none}")
