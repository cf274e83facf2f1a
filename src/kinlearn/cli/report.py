"""``kinlearn report``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from kinlearn.cli.console import progress_bars, say
from kinlearn.cli.describing import say_notes, say_read
from kinlearn.cli.options import FileFlags, Labels, ModelFile, check_target_file, flag
from kinlearn.core.errors import InputError, quote_some
from kinlearn.core.writing import replacing

if TYPE_CHECKING:
    from kinlearn.io.dataset import Dataset
    from kinlearn.storage.model_file import Model

ReportFile = Annotated[Path | None, flag("Also write an HTML report here.", "FILE")]
NoExamples = Annotated[
    bool, flag("Keep all rows, ids and words out of the report.", None, "--no-examples")
]


def report(
    model: ModelFile,
    output: Annotated[
        Path,
        flag(
            "An .html report, or the label tree as .svg, .dot or .json.", "FILE", "--output", "-o"
        ),
    ],
    file: FileFlags,
    data: Annotated[
        str | None, Argument(metavar="DATA", help="Labelled rows that the model has not seen.")
    ] = None,
    categories: Annotated[
        str | None, flag("Colour the tree by this table of label, category.", "FILE")
    ] = None,
    label: Labels = None,
    no_examples: NoExamples = False,
) -> None:
    """Show how good a model is, what it confuses and what to fix, in one HTML file.

    With DATA, the report scores the model on those rows, and quotes from its mistakes.
    """
    form = output.suffix.lower()
    if form not in (".html", ".htm", ".svg", ".dot", ".gv", ".json", ""):
        raise InputError(f"Cannot tell what to write to {output}; use .html, .svg, .dot or .json.")
    check_target_file(output, [model, data, categories])
    from kinlearn.multilabel.classifier import BranchedClassifier
    from kinlearn.report import plot_tree, tree_dot
    from kinlearn.storage.model_file import load

    fitted = load(model)
    fitted.set_params(**{"n_jobs": None} if hasattr(fitted, "n_jobs") else {})
    tree = fitted.label_tree_ if isinstance(fitted, BranchedClassifier) else None
    page = form in (".html", ".htm", "")
    if tree is None and (categories or not page):
        raise InputError(f"{model} has no label tree; train with --method branched for one.")
    kinds = _read_categories(categories, tree.labels) if tree and categories else None
    if page or tree is None:
        rows = _read_rows(fitted, data, file, label) if data else None
        if rows:
            say_read(len(rows.rows), rows.name, rows.found)
            say_notes(rows.notes)
        write_report(output, fitted, rows, categories=kinds, examples=not no_examples)
    elif form == ".svg":
        _write(output, plot_tree(tree, kinds).to_svg())
    else:
        _write(output, tree.to_json() if form == ".json" else tree_dot(tree, kinds))


def write_report(path: Path, model: "Model", data: "Dataset | None", **settings: Any) -> None:
    """Write a model's report; the `settings` are those of `report_html`."""
    from kinlearn.report import report_html

    settings.setdefault("X", data)
    with progress_bars():
        page = report_html(model, **settings)
    _write(path, page)


def _read_rows(model: "Model", path: str, file: FileFlags, label: list[str] | None) -> "Dataset":
    from kinlearn.data.labels import LabelCodec
    from kinlearn.decisions.classifier import Classifier
    from kinlearn.io.later import read_labelled

    # A bare distance knows no labels, so a row may have any.
    labels = model.labels_ if isinstance(model, Classifier) else LabelCodec().fit([["any"]])
    return read_labelled(path, model.columns_.schema_, labels, file.options(), label)


def _write(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode(errors="replace"))
    say(f"Wrote {path}.")


def _read_categories(path: str, labels: list[Any]) -> dict[str, str]:
    from kinlearn.io.formats import read_whole
    from kinlearn.io.source import FileOptions

    table, _ = read_whole(path, FileOptions(header_line=0), [])  # a header matches no label
    if len(table.names) != 2:
        raise table.error("expected two columns: a label, and its category.")
    known = dict.fromkeys(map(str, labels))
    pairs = zip(*map(table.strings, table.names), strict=True)
    categories: dict[str, str] = {}
    for name, category in pairs:
        if name in known and category and categories.setdefault(name, category) != category:
            raise table.error(f"the label {name!r} has more than one category.")
    if not categories:
        raise table.error(f"the first column has none of the labels: {quote_some(known)}.")
    if missing := [name for name in known if name not in categories]:
        say(f"These labels have no category, and stay grey: {quote_some(missing)}.")
    return categories
