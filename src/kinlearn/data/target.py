"""A table's label columns as a target: one class per row, lists of names, or a 0/1 frame."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd

from kinlearn.core.errors import quote_some, require_choice
from kinlearn.data import label_cells
from kinlearn.data.label_columns import LabelColumns, filled, verdict_column
from kinlearn.data.numbers import SPREADSHEET_ERROR
from kinlearn.data.separators import NO_SEPARATOR, choose_separator, is_plural, split, split_all
from kinlearn.data.table import Table, name_key
from kinlearn.data.taxonomy import is_hierarchy

MAX_LABELS = 200_000
BLANKS = ("skip", "none")

_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|合計|総計|計", re.IGNORECASE)


@dataclass
class Target:
    """The labels of the rows that have usable ones."""

    y: Any
    kept: np.ndarray  # a mask of those rows
    separator: str | None = None
    notes: list[str] = field(default_factory=list)


def read_target(
    table: Table,
    columns: LabelColumns,
    separator: str | None = None,
    blank: str | None = None,
    known: Collection[str] = (),
    multilabel: bool | None = None,
    by_column: bool | None = None,
) -> Target:
    """Read the labels. The last three arguments describe the model that the rows are to test."""
    require_choice("--blank", blank or "skip", BLANKS)
    names = quote_some(columns.names, 3)
    target = Target(None, np.ones(len(table), dtype=bool), separator)
    cells = _leave_out_unusable(table, columns, target)
    empty = ~np.any([filled(own) for own in cells.values()], axis=0)
    declared = all(name in table.categories for name in cells)
    if len(cells) > 1 and _are_indicators(columns._replace(cells=cells), declared):
        if blank == "skip":
            _leave_out(table, target, empty, "without a label")
        target.y = _indicators(table, cells, known)[target.kept].reset_index(drop=True)
        return target

    if len(cells) > 1 and (declared or _are_targets(columns) if by_column is None else by_column):
        names_by_column = pd.DataFrame(cells, dtype=object)
        needed = (
            names_by_column.iloc[:, :1]
            if is_hierarchy(names_by_column[~empty])
            else names_by_column
        )
        _leave_out(table, target, (needed == "").any(axis=1).to_numpy(), "without a label")
        target.y = names_by_column[target.kept].reset_index(drop=True)
        return target

    rows, bracketed = _name_lists(table, cells, target, known, multilabel)
    counts = np.array([len(row) for row in rows]) * target.kept
    if not counts.any():
        raise table.error(f"no row has a label in column {names}.")
    # Even if no row has two labels, an explicit empty list says that rows may have none.
    several = counts.max() > 1 or blank == "none" or bool(multilabel)
    if multilabel is None and not several:
        stated = (target.kept & (counts == 0) & ~empty).any()
        several = stated or (bracketed and is_plural(columns.names[0]))
    blanks = empty & target.kept
    if counts.max() == 1 and not (blank or known) and 2 * blanks.sum() > target.kept.sum():
        raise table.error(
            f"{blanks.sum():,} of {target.kept.sum():,} rows are blank in column {names}. Pass "
            "--blank skip if they are not labelled yet, or --blank none if they have no label."
        )
    if not several or blank == "skip":
        _leave_out(table, target, empty if several else counts == 0, "without a label")
    elif blanks.any():
        target.notes.append(
            f"Blank rows count as having no label: {blanks.sum():,} (--blank skip leaves them out)."
        )
    rows = [rows[row] for row in np.flatnonzero(target.kept)]
    support = Counter(chain.from_iterable(rows))
    if not known:
        _require_classes(table, support, len(rows), names)
    target.notes += note_lookalikes(support, columns.names[0])
    target.y = [row.copy() for row in rows] if several else _as_classes(rows)
    return target


def note_lookalikes(values: Iterable[str], column: str) -> list[str]:
    """Point out values that are probably one name typed in two ways."""
    spellings = defaultdict(list)
    for value in dict.fromkeys(values):
        spellings[re.sub(r"(?<=[^\W\d])[- ](?=\w)", "", name_key(value).rstrip("."))].append(value)
    alike = [value for group in spellings.values() if len(group) > 1 for value in group]
    return [f"In {column!r}, {quote_some(alike, 6)} look alike but are kept apart."] * bool(alike)


def _is_repeat(columns: LabelColumns) -> bool:
    return len(columns.names) == 1 and columns.names[0] in columns.cells


def _leave_out_unusable(
    table: Table, columns: LabelColumns, target: Target
) -> dict[str, list[str]]:
    """Leave out errors, rejected labels and a row of totals; return the cells with errors blank."""
    cells = columns.cells
    if broken := {c for own in cells.values() for c in set(own) if SPREADSHEET_ERROR.fullmatch(c)}:
        errors = np.array([not broken.isdisjoint(row) for row in zip(*cells.values(), strict=True)])
        _leave_out(table, target, errors, f"whose label is an error such as {min(broken)}")
        cells = {name: [c if c not in broken else "" for c in own] for name, own in cells.items()}
    if verdicts := verdict_column(table, columns.used):
        _leave_out(table, target, np.array(table.strings(verdicts)) != "accept", "not accepted")
    corner = table.take(slice(-1, None)).strings(table.names[0])[0]
    if _TOTAL.fullmatch(corner) and not any(own[-1] for own in cells.values()):
        _leave_out(table, target, np.arange(len(table)) == len(table) - 1, "of totals")
    return cells


def _are_indicators(columns: LabelColumns, declared: bool) -> bool:
    """Whether the columns are meant to say yes or no; if some cell does not, that is an error."""
    flags = [label_cells.is_indicator(own) and any(own) for own in columns.cells.values()]
    if declared:
        return all(flags)
    scores = all(re.fullmatch(r"[01]\.\d+", own[0]) for own in columns.cells.values())
    return (any(flags) or scores) and not _is_repeat(columns)


def _are_targets(columns: LabelColumns) -> bool:
    """Tell columns that each answer a question of their own from tag1, tag2, ... of one list."""
    frame = pd.DataFrame(columns.cells, dtype=object)
    names = [set(cells) - {""} for cells in columns.cells.values()]
    if _is_repeat(columns) or any(
        label_cells.parse(name) is not None or ";" in name for name in chain(*names)
    ):
        return False
    given = (frame != "").to_numpy()
    if not given.all():  # only the levels of a hierarchy may be left out
        return (
            len(frame) >= 20 and is_hierarchy(frame[given.any(axis=1)]) and not _share_names(names)
        )
    # A list would not hold one name twice.
    return not _share_names(names) or bool((frame.iloc[:, 0] == frame.iloc[:, 1]).mean() > 0.1)


def _share_names(names: list[set[str]]) -> bool:
    return any(2 * len(one & other) >= min(len(one), len(other)) for one, other in pairwise(names))


def _leave_out(table: Table, target: Target, rows: np.ndarray, why: str) -> None:
    if (rows := rows & target.kept).any():
        first = table.where(rows.argmax())
        target.notes.append(f"Left out rows {why}: {rows.sum():,}, first on {first}.")
        target.kept &= ~rows


def _indicators(table: Table, cells: dict[str, list[str]], known: Collection[str]) -> pd.DataFrame:
    parents = {name.rpartition(".")[0] for name in cells}
    start = len(parents.pop()) + 1 if len(parents) == 1 and "" not in parents else 0
    spellings, columns = {name_key(name): name for name in known}, {}
    for name, own in cells.items():
        codes, values = pd.factorize(np.array(own, dtype=object))
        for code, value in enumerate(values):
            if not label_cells.is_indicator([value]) or (not value and name in table.labels):
                cause = f"{value[:40]!r} in label column {name!r} is not 0, 1, yes or no."
                raise table.error(
                    f"{cause} Mend it, or choose others with --label.", np.argmax(codes == code)
                )
        label = spellings.get(name_key(name)) or spellings.get(name_key(name[start:]), name[start:])
        columns[label] = np.array([v.lower() in label_cells.YES for v in values], np.int8)[codes]
    return pd.DataFrame(columns)


def _name_lists(
    table: Table,
    cells: dict[str, list[str]],
    target: Target,
    known: Collection[str],
    multilabel: bool | None,
) -> tuple[list[list[str]], bool]:
    """Return each row's names from all columns, and whether any cell was a list."""
    if all(name in table.categories for name in cells):  # a declared class is never taken apart
        rows = zip(*cells.values(), strict=True)
        return [list(filter(None, row)) for row in rows], False
    header, counts = next(iter(cells)), Counter(chain(*cells.values()))

    def first_row(cell: str) -> int:
        return min(own.index(cell) for own in cells.values() if cell in own)

    lists = {}
    for cell in counts if target.separator != NO_SEPARATOR else ():
        if cell not in known and (parsed := label_cells.parse(cell)) is not None:
            try:
                lists[cell] = label_cells.names_in(parsed)
            except label_cells.Nameless as keys:
                cause = f"column {header!r} holds objects with the keys {keys}."
                advice = f"Give the path to the labels, as in --label {header}.KEY.KEY"
                raise table.error(f"{cause} {advice}", first_row(cell)) from None
    if any(
        re.fullmatch(r"[(\[][-\d., ]+[)\]]", c) and c[0] + c[-1] in ("(]", "[)") for c in counts
    ):
        lists = {}  # intervals, as in [0,10] and (10,20]
        target.separator = target.separator or NO_SEPARATOR
    for opening, closing in ("[]", "<>") if lists else ():  # "[a]" beside "[a, b]" is a list too
        if any(cell[0] == opening for cell in lists):
            alone = (c for c in counts if c[:1] + c[-1:] == opening + closing and c not in known)
            lists = {cell: [cell[1:-1].strip()] for cell in alone} | lists
    if label_cells.is_multi_hot(lists.values()):
        lists = {
            c: [str(n) for n, on in enumerate(row) if on in label_cells.YES]
            for c, row in lists.items()
        }
    plain = {c: count for c, count in counts.items() if c and c not in lists and c not in known}
    if not target.separator and multilabel is not False:
        target.separator, sure = choose_separator(plain, header, known)
        if not sure:
            mark = str(target.separator)
            cell = next(cell for cell in plain if mark in cell)
            raise table.error(
                f"{cell[:60]!r} in column {header!r} could be one label (--label-separator "
                f"{NO_SEPARATOR}) or the labels {quote_some(split(cell, mark))} "
                f"(--label-separator {mark!r}).",
                first_row(cell),
            )
    names = {cell: [cell] * bool(cell) for cell in counts} | lists
    names |= split_all(plain, target.separator, known)
    if all(re.fullmatch(r"-?\d+(\.0)?", name) for row in names.values() for name in row):
        # pandas writes whole numbers as 1.0 once a column has a gap
        names = {cell: [name.removesuffix(".0") for name in row] for cell, row in names.items()}
    distinct = {
        row: [*dict.fromkeys(chain(*map(names.__getitem__, row)))]
        for row in set(zip(*cells.values(), strict=True))
    }
    return [distinct[row] for row in zip(*cells.values(), strict=True)], bool(lists)


def _require_classes(table: Table, support: Counter[str], n_rows: int, columns: str) -> None:
    if len(support) > MAX_LABELS:
        raise table.error(
            f"column {columns} holds {len(support):,} different labels, past the limit of "
            f"{MAX_LABELS:,}. Check --label and --label-separator, or drop the rarest labels."
        )
    if n_rows > 20 and sum(count == 1 for count in support.values()) > 0.8 * support.total():
        raise table.error(
            f"nearly every row has its own value in column {columns}, so those are no classes. "
            "Choose another with --label, or split the cells with --label-separator."
        )


def _as_classes(rows: list[list[str]]) -> np.ndarray:
    """Return one class per row; as integers if that is what they all are."""
    classes = np.array([row[0] for row in rows], dtype=object)
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in set(classes))
    return classes.astype(np.int64) if whole else classes
