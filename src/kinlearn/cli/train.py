"""``kinlearn train``."""

import time
from pathlib import Path
from typing import Annotated, Any, Literal

import kinlearn
from kinlearn.cli.cluster import running_on
from kinlearn.cli.console import progress_bars, say
from kinlearn.cli.describing import (
    describe_model,
    held_out_sentences,
    read_training_data,
    say_notes,
)
from kinlearn.cli.options import (
    ColumnFlags,
    DataFiles,
    EncoderFlags,
    FileFlags,
    Optimize,
    Seed,
    WorkFlags,
    by_label,
    check_target_file,
    flag,
    given,
)
from kinlearn.cli.report import NoExamples, ReportFile, write_report
from kinlearn.core.errors import InputError


def train(
    data: DataFiles,
    output: Annotated[Path, flag("Where to save the model.", "MODEL", "--output", "-o")],
    columns: ColumnFlags,
    encoder: EncoderFlags,
    work: WorkFlags,
    file: FileFlags,
    method: Annotated[
        Literal["branched", "published", "auto-metric", "bagged-mmc", "mmc"] | None,
        flag("The last three classify by nearest neighbours alone.  [default: branched]"),
    ] = None,
    optimize: Optimize = None,
    class_weight: Annotated[
        list[str] | None, flag("'balanced', or LABEL=WEIGHT, to catch rare labels.", "W")
    ] = None,
    keep_rows: Annotated[
        bool | None, flag("Keep the training rows, for `neighbors`.  [default: for tables]")
    ] = None,
    tree: Annotated[Path | None, flag("Branch along this JSON label tree.", "FILE")] = None,
    structure: Annotated[
        Literal["auto", "threshold", "eigengap", "fixed", "shared", "separate", "pruned"] | None,
        flag("The rule by which layers branch."),
    ] = None,
    gamma: Annotated[float | None, flag("The threshold rule's limit.  [default: 1]", "G")] = None,
    device: Annotated[str | None, flag("cpu or cuda.  [default: auto]", "NAME")] = None,
    pairs: Annotated[
        str | None, flag("Learn a distance from similar and dissimilar pairs of rows.", "FILE")
    ] = None,
    report: ReportFile = None,
    no_examples: NoExamples = False,
    seed: Seed = 0,
) -> None:
    """Learn a model from files of labelled rows.

    No flag is needed if the labels are in a column called label, labels, tags or class.
    """
    check_target_file(output, [*data, tree, pairs])
    if report:
        check_target_file(report, [output, *data, tree, pairs])
        if report.resolve() == output.resolve():
            raise InputError(f"--report and --output both name {report}. Give each its own file.")
    if tree and structure:
        raise InputError("--tree and --structure both say how to branch. Give one.")
    weights = (
        "balanced" if class_weight == ["balanced"] else by_label("--class-weight", class_weight)
    )
    settings = {"optimize": optimize, "device": device, "gamma": gamma, "class_weight": weights}
    settings |= {
        "structure": _read_tree(tree) if tree else structure,
        "keep_rows": keep_rows,
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    from kinlearn.decisions.classifier import Classifier

    with running_on(work), progress_bars():
        dataset = read_training_data(data, columns, file, labelled=not pairs)
        say(f"Training with --method {method or ('mmc' if pairs else 'branched')}.")
        start, n_notes = time.perf_counter(), len(dataset.notes)
        model = kinlearn.train(
            dataset, method, pairs=pairs, random_state=seed, **settings, **given(encoder)
        )
    kinlearn.save(model, output)
    say_notes([*dataset.notes[n_notes:], *describe_model(model)])
    if isinstance(model, Classifier):
        say_notes(held_out_sentences(model, dataset.times is not None))
    say(f"Saved {output} after {time.perf_counter() - start:.1f} s.")
    if report:
        write_report(report, model, dataset, held_out=True, examples=not no_examples)


def _read_tree(path: Path) -> Any:
    try:
        return kinlearn.LabelTree.from_json(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
