"""Commands that stream rows through a model: predict, explain, neighbors and transform."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from kinlearn.cli.cluster import map_chunks, running_on
from kinlearn.cli.console import count, progress_bars, say
from kinlearn.cli.options import (
    DataFiles,
    DecisionFlags,
    FileFlags,
    ModelFile,
    OutputFlags,
    WorkFlags,
    flag,
)
from kinlearn.core.progress import track
from kinlearn.core.writing import check_output

_EXPLAINED_ROWS = 50  # explaining is slow, so the first rows should not wait for thousands


def predict(
    model: ModelFile,
    data: DataFiles,
    out: OutputFlags,
    decision: DecisionFlags,
    work: WorkFlags,
    file: FileFlags,
    all_scores: Annotated[
        bool, flag("In CSV, add a column with each label's probability.", None, "--all-scores")
    ] = False,
) -> None:
    """Give each row its labels."""
    from kinlearn.cli import answers

    answer = partial(answers.labels, decision=decision, all_scores=all_scores)
    _stream(answer, "predict_matrix", model, data, out, work, file)


def explain(
    model: ModelFile, data: DataFiles, out: OutputFlags, work: WorkFlags, file: FileFlags
) -> None:
    """Show the words or columns behind each predicted label.

    With --format or -o it writes one row per label and term instead.
    """
    from kinlearn.cli import answers

    answer: Any = answers.explanations
    if not (out.format or out.output):
        answer = partial(answers.highlights, colour=sys.stdout.isatty())
    _stream(answer, "explain", model, data, out, work, file, _EXPLAINED_ROWS)


def neighbors(
    model: ModelFile,
    data: DataFiles,
    out: OutputFlags,
    work: WorkFlags,
    file: FileFlags,
    k: Annotated[int, flag("Neighbours per row.  [default: 5]", "K", "--top-k", "-k", min=1)] = 5,
) -> None:
    """List each row's nearest training rows."""
    from kinlearn.cli import answers

    _stream(partial(answers.neighbors, k=k), "kneighbors", model, data, out, work, file)


def transform(
    model: ModelFile, data: DataFiles, out: OutputFlags, work: WorkFlags, file: FileFlags
) -> None:
    """Map rows into the space of the learned distance."""
    from kinlearn.cli import answers

    _stream(answers.coordinates, "transform", model, data, out, work, file)


def _stream(
    answer: Callable[..., Any],
    method: str,
    model_path: Path,
    paths: list[str],
    out: OutputFlags,
    work: WorkFlags,
    file: FileFlags,
    step: int | None = None,
) -> None:
    """Write `answer` for each chunk of each file, or for `step` rows at a time."""
    from kinlearn.cli.answers import Job
    from kinlearn.cli.loading import load_model
    from kinlearn.io.matching import read_for_model
    from kinlearn.io.results import choose_format, write_results
    from kinlearn.io.source import FileOptions

    if out.output:
        check_output(out.output, [model_path, *paths])
    form = choose_format(out.format, out.output)
    model, reading = load_model(model_path, method, work.jobs)
    job = Job(answer, model, reading.row_names, form)
    reading.row_names, n_rows = None, 0

    def chunks() -> Any:
        nonlocal n_rows
        id = out.id
        for place, path in enumerate(paths):
            for chunk in read_for_model(path, model, reading, FileOptions(**asdict(file)), id):
                if not place:  # the first file settles the output's columns
                    id = reading.id = chunk.reading.id
                n_rows += len(chunk.rows)
                for piece in chunk.pieces(step) if step else [chunk]:
                    yield piece, path if len(paths) > 1 else None

    with running_on(work) as client:
        parts = map_chunks(client, Job.render, job, chunks())
        if out.output:
            with progress_bars():
                write_results(track(parts, "Batches written"), out.output)
            say(f"Wrote the results for {count(n_rows, 'row')} to {out.output}.")
        else:
            write_results(parts, None)
