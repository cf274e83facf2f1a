"""``kinlearn report``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from kinlearn.cli.console import say
from kinlearn.cli.describing import say_notes, say_read
from kinlearn.cli.options import FileFlags, Labels, ModelFile, check_target_file, flag
from kinlearn.core.errors import InputError, quote_some
from kinlearn.core.writing import replacing

if TYPE_CHECKING:
    from kinlearn.io.dataset import Dataset

ReportFile = Annotated[Path | None, flag("Also write an HTML report here.", "FILE")]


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
) -> None:
    """Show what a model learned, in one HTML file.

    With DATA, the report adds scores for each label and quotes the most confident mistakes.
    """
    form = output.suffix.lower()
    if form not in (".html", ".htm", ".svg", ".dot", ".gv", ".json", ""):
        raise InputError(f"Cannot tell what to write to {output}; use .html, .svg, .dot or .json.")
    check_target_file(output, [model, data, categories])
    from kinlearn.cli.apply import load_model
    from kinlearn.jobs.evaluate import read_for, require_classifier
    from kinlearn.multilabel.classifier import BranchedClassifier
    from kinlearn.report import plot_tree, tree_dot

    fitted = load_model(model)
    tree: Any = fitted.label_tree_ if isinstance(fitted, BranchedClassifier) else None
    page = form in (".html", ".htm", "")
    if tree is None and (categories or not page):
        raise InputError(f"{model} has no label tree; train with --method branched for one.")
    kinds = _read_categories(categories, tree.labels) if categories else None
    if page:
        rows = read_for(require_classifier(fitted), data, file.options(), label) if data else None
        if rows:
            say_read(len(rows.rows), rows.name, rows.found)
            say_notes(rows.notes)
        write_report(output, fitted, rows, title=model.stem, categories=kinds)
    elif form == ".svg":
        _write(output, plot_tree(tree, kinds).to_svg())
    else:
        _write(output, tree.to_json() if form == ".json" else tree_dot(tree, kinds))


def write_report(path: Path, model: Any, data: "Dataset | None", **settings: Any) -> None:
    """Write a model's report; the `settings` are those of `report_html`."""
    from kinlearn.report import report_html

    if data:
        settings |= {"X": data.X, "y": data.y, "row_names": data.ids or data.rows}
    _write(path, report_html(model, **settings))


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
