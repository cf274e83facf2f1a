"""`audit` and `suggest` from a file to a sheet that a person works through."""

from typing import Any

import numpy as np

from kinlearn.data.cells import CellReader
from kinlearn.data.schema import RowReader
from kinlearn.data.table import join_tables, name_key
from kinlearn.decisions.classifier import Classifier
from kinlearn.io.dataset import SUGGESTION_COLUMN, Dataset
from kinlearn.io.later import read_chunks
from kinlearn.io.source import FileOptions
from kinlearn.jobs.answers import DECIMALS, ranked
from kinlearn.jobs.audit import audit
from kinlearn.jobs.suggest import suggest
from kinlearn.jobs.train import check_labels

_SHOWN_COLUMNS = 30


def audit_sheet(data: Dataset, **parameters: Any) -> dict[str, Any]:
    """Return the suspect rows, each with its place in the file and its values."""
    check_labels(data)
    rows = data.typed_rows()
    found = audit(rows, data.y, data.groups, **parameters)
    places = found["row"].to_numpy()
    names = np.array(data.ids or data.rows.tolist(), dtype=object)
    columns: dict[str, Any] = {"row": data.rows[places]}
    if data.places is not None and data.places.sources is not None:
        columns["file"] = [source.rpartition(", ")[0] for source in data.places.sources[places]]
    columns["line"] = data.lines[places]
    columns |= {"id": names[places].tolist()} if data.ids else {}
    columns |= {name: found[name].tolist() for name in ("given", "suggested")}
    columns["score"] = found["score"].to_numpy().round(DECIMALS)
    columns["conflicts_with"] = [names[own].tolist() for own in found["conflicts_with"]]
    for name in list(data.kinds)[:_SHOWN_COLUMNS]:
        values = data.X[name].iloc[places].astype(object)
        values = values.map(str) if data.kinds[name] == "date" else values
        columns[f"{name} (value)" if name in columns else name] = values.where(
            values.notna(), None
        ).tolist()
    return columns


def suggestion_sheet(model: Classifier, path: str, options: FileOptions, n: int) -> dict[str, Any]:
    """Return the rows to label as they were typed, the model's guess, and empty label columns."""
    schema = model.columns_.schema_
    chunks = list(read_chunks(path, schema, options))
    table = join_tables(chunk.table for chunk in chunks)
    if table.matrix is not None:
        raise table.error("a sheet to label needs a file of named, dense columns.")
    rows = RowReader(schema, CellReader(options.decimal, options.date_order)).read(table)
    places = suggest(model, rows, n)
    table, decided = table.take(places), model.decide(rows.take(places))
    names = [str(name) for name in model.classes_]
    guesses, scores = ranked(decided.chosen, decided.probabilities, names)
    labels = schema.reading.labels or (names if model.labels_.form_ == "frame" else ["labels"])
    taken = {name_key(name) for name in (*labels, SUGGESTION_COLUMN, "suggested scores")}
    columns = {name: cells for name, cells in table.cells.items() if name_key(name) not in taken}
    columns |= {SUGGESTION_COLUMN: guesses, "suggested scores": scores}
    return columns | {name: [""] * len(places) for name in labels}
