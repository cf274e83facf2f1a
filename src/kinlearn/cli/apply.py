"""Commands that stream rows through a model: predict, explain, neighbors and transform."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from kinlearn.cli.cluster import map_chunks, running_on
from kinlearn.cli.console import count, progress_bars, say
from kinlearn.cli.describing import say_read
from kinlearn.cli.options import (
    DataFiles,
    DecisionFlags,
    FileFlags,
    Ids,
    ModelFile,
    OutputFlags,
    WorkFlags,
    flag,
)
from kinlearn.core.progress import track

if TYPE_CHECKING:
    from kinlearn.io.later import Chunk
    from kinlearn.io.results import Part
    from kinlearn.jobs.answers import Job
    from kinlearn.storage.model_file import Model

_EXPLAINED_ROWS = 50  # explaining is slow, so the first rows should not wait for thousands


def predict(
    model: ModelFile,
    data: DataFiles,
    out: OutputFlags,
    decision: DecisionFlags,
    work: WorkFlags,
    file: FileFlags,
    id: Ids = None,
    keep_columns: Annotated[
        bool, flag("Write each row's own cells beside its answer.", None, "--keep-columns")
    ] = False,
    all_scores: Annotated[
        bool, flag("Add a column with each label's probability.", None, "--all-scores")
    ] = False,
) -> None:
    """Give each row its labels."""
    form = out.check([model, *data])
    from kinlearn.jobs import answers
    from kinlearn.jobs.evaluate import require_classifier

    answer = partial(answers.labels, decision=decision.settings(), all_scores=all_scores)
    job = answers.Job(answer, require_classifier(load_model(model)), form, id or [], keep_columns)
    _stream(job, data, out.output, work, file)


def explain(
    model: ModelFile,
    data: DataFiles,
    out: OutputFlags,
    work: WorkFlags,
    file: FileFlags,
    id: Ids = None,
) -> None:
    """Show the words or columns behind each predicted label.

    With --format or -o it writes one row per label and term instead.
    """
    form = out.check([model, *data])
    from kinlearn.jobs.answers import Job, explanations
    from kinlearn.jobs.evaluate import require_classifier
    from kinlearn.jobs.highlights import highlights

    job = Job(explanations, require_classifier(load_model(model)), form, id or [])
    if not (out.format or out.output):
        job.answer, job.form = partial(highlights, colour=sys.stdout.isatty()), "prose"
    _stream(job, data, out.output, work, file, _EXPLAINED_ROWS)


def neighbors(
    model: ModelFile,
    data: DataFiles,
    out: OutputFlags,
    work: WorkFlags,
    file: FileFlags,
    id: Ids = None,
    k: Annotated[int, flag("Neighbours per row.  [default: 5]", "K", "--top-k", "-k", min=1)] = 5,
    among: Annotated[
        str | None, flag("Search this file, and not the training rows.", "FILE", "--in")
    ] = None,
) -> None:
    """List each row's nearest rows."""
    form = out.check([model, *data, among])
    from kinlearn.jobs import neighbors as search
    from kinlearn.jobs.answers import Job

    fitted = load_model(model)
    if among is None:
        catalogue = search.Catalogue.of_training(fitted)
    else:
        is_query = Path(among).resolve() in [Path(path).resolve() for path in data]
        with progress_bars():
            catalogue = search.Catalogue.of_file(
                fitted, among, file.options(), id[0] if id else None, is_query
            )
    job = Job(partial(search.neighbors, catalogue=catalogue, k=k), fitted, form, id or [])
    _stream(job, data, out.output, work, file)


def transform(
    model: ModelFile,
    data: DataFiles,
    out: OutputFlags,
    work: WorkFlags,
    file: FileFlags,
    id: Ids = None,
) -> None:
    """Map rows into the space of the learned distance."""
    form = out.check([model, *data])
    from kinlearn.jobs.answers import Job, coordinates

    _stream(Job(coordinates, load_model(model), form, id or []), data, out.output, work, file)


def load_model(path: Path) -> "Model":
    """Load a model to answer with."""
    from kinlearn.storage.model_file import load_to_answer

    return load_to_answer(path)


def _stream(
    job: "Job",
    paths: list[str],
    output: Path | None,
    work: WorkFlags,
    file: FileFlags,
    step: int | None = None,
) -> None:
    """Write the job's output for each chunk of each file, or for `step` rows at a time."""
    from kinlearn.features.drift import Drift
    from kinlearn.io.later import read_chunks
    from kinlearn.io.results import write_results

    columns, drift, read = job.model.columns_, Drift(), {}

    def chunks() -> Iterator[tuple["Chunk", str | None]]:
        for path in paths:
            for chunk in read_chunks(path, columns.schema_, file.options(), step):
                if job.copied is None:
                    job.settle(chunk.table)
                read[path] = int(chunk.numbers[-1]), str(chunk.table.origin), chunk.found
                yield chunk, path if len(paths) > 1 else None

    def parts(results: Iterator[tuple["Part", Drift]]) -> Iterator["Part"]:
        for part, found in results:
            drift.add(found)
            yield part

    with running_on(work) as client:
        results = parts(map_chunks(client, type(job).run, job, chunks()))
        if output:
            with progress_bars():
                write_results(track(results, "Batches written"), output, job.form)
        else:
            write_results(results, None, job.form)
    for details in read.values():
        say_read(*details)
    drift.warn(columns.usual_)
    if output:
        say(f"Wrote the results for {count(drift.n_rows, 'row')} to {output}.")
