"""The rows that a report quotes: which ones, where they are in the file, and what they hold."""

import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from kinlearn.data.schema import Rows
from kinlearn.decisions.classifier import Classifier
from kinlearn.features.drift import DriftWarning
from kinlearn.jobs.audit import LIKELY_WRONG, suspects
from kinlearn.multilabel.classifier import BranchedClassifier
from kinlearn.report.scoring import Scored, rows_with
from kinlearn.report.wording import legible, shorten

MOST_EXAMPLES = 600  # for the labels' own panels
EXCERPT = 320  # characters of one row's texts
MOST_VALUES = 10  # other cells of one row
_MOST_SUSPECTS, _PER_LABEL, _MOST_TEXTS, _MOST_NAMED = 12, 3, 3, 12
_NEAR = 0.05
_LONGEST_EXPLAINED = 20_000  # characters; an explanation runs the model once for each word
_KANJI = re.compile("[々-〇㐀-鿿]{2,12}")


@dataclass
class Card:
    """One row, and the whole answer that it got. Labels are positions in the list of names."""

    where: str
    true: list[tuple[int, float]]  # each with its probability
    answer: list[tuple[int, float]]
    runner_up: list[tuple[int, float]]  # the likeliest other label, if it came near
    texts: list[list[tuple[str, bool]]] = field(default_factory=list)  # runs, marked or not
    values: list[tuple[str, str, bool]] = field(default_factory=list)  # column, cell, marked
    n_more: int = 0  # columns that are not shown
    copies: list[str] = field(default_factory=list)  # where the row recurs with other labels


class Suspects(NamedTuple):
    """What `audit` finds."""

    n_checked: int
    n_listed: int
    n_likely: int
    cards: list[Card]


class Quoter:
    """Makes the cards of the rows given to a report; `where` names a row by its position."""

    def __init__(self, model: Classifier, rows: Rows, where: Callable[[int], str]) -> None:
        self.model, self.rows, self.where = model, rows, where

    def scored(self, scored: Scored, row: int, wrong: int | None = None) -> Card:
        """Return the card of a scored row, with the reasons for the label `wrong` if given."""
        answers = scored.true[row], scored.chosen[row], scored.probabilities[row]
        return self.card(int(scored.places[row]), *answers, wrong)

    def card(
        self, place: int, true: np.ndarray, chosen: np.ndarray, P: np.ndarray, wrong: int | None
    ) -> Card:
        """Return the card of any row, given one answer for it."""
        known = len(P)
        P = np.pad(P, (0, len(true) - known))  # an unseen label has no chance
        others = np.where(true | chosen, 0, P)
        runner_up = (np.arange(len(P)) == others.argmax()) & (others >= _NEAR)

        def ranked(labels: np.ndarray) -> list[tuple[int, float]]:
            pairs = [(label, float(P[label])) for label in np.flatnonzero(labels).tolist()]
            return sorted(pairs, key=lambda pair: -pair[1])[:_MOST_NAMED]

        card = Card(self.where(place), ranked(true), ranked(chosen), ranked(runner_up))
        row = self.rows.take(np.array([place]))
        with warnings.catch_warnings(action="ignore", category=DriftWarning):  # said once, of all
            spans, columns = (
                ({}, []) if wrong is None else self._reasons(row, chosen[:known], wrong)
            )
        texts = {name: row.cells[name][0] for name in row.schema.of_kind("text")}
        shown = sorted(filter(texts.get, texts), key=lambda n: (n not in spans, -len(texts[n])))
        shown = [name for name in texts if name in shown[:_MOST_TEXTS]]
        card.texts = [_excerpt(texts[n], spans.get(n, []), EXCERPT // len(shown)) for n in shown]
        card.values = self._values(row, columns)
        card.n_more = len(row.schema.names) - len(texts) - len(card.values)
        return card

    def _reasons(
        self, row: Rows, chosen: np.ndarray, wrong: int
    ) -> tuple[dict[str, list[tuple[int, int]]], list[str]]:
        """Return the passages, strongest first, and the columns that speak for a wrong label.

        A held-out answer came from a model that is gone. The final one has learned the row since,
        so its reasons count only if it still gives that very answer.
        """
        model, schema = self.model, row.schema
        length = sum(len(row.cells[name][0]) for name in schema.of_kind("text"))
        if length > _LONGEST_EXPLAINED or (model.decide(row).chosen[0] != chosen).any():
            return {}, []

        def in_favour(found: pd.DataFrame) -> pd.DataFrame:
            found = found[(found.label == model.classes_[wrong]) & (found.contribution > 0)]
            return found.sort_values("contribution", ascending=False)

        spans: dict[str, list[tuple[int, int]]] = {}
        if length and isinstance(model, BranchedClassifier):
            for found in in_favour(model.passages(row)).itertuples():
                spans.setdefault(found.column, []).append((found.start, found.stop))
        if set(schema.kinds) == {"text"}:
            return spans, []
        terms = in_favour(model.explain(row)).term
        return spans, [self._columns[term] for term in terms if term in self._columns][:3]

    @cached_property
    def _columns(self) -> dict[str, str]:
        """The column behind each term of an explanation."""
        columns = self.model.columns_
        sources = (columns.names_[source] for source in columns.sources_)
        features = dict(zip(columns.table_names_, sources, strict=False))
        return features | {name: name for name in columns.names_}

    @cached_property
    def _usual(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and spread of each number column."""
        if sparse.issparse(numbers := self.rows.numbers):
            return np.zeros(numbers.shape[1]), np.ones(numbers.shape[1])
        frame = pd.DataFrame(numbers[:: 1 + len(numbers) // 5000])
        return frame.median().to_numpy(), frame.std().to_numpy() + 1e-12

    def _values(self, row: Rows, marked: list[str]) -> list[tuple[str, str, bool]]:
        """Return the cells that are no texts; of many, the `marked` and the most unusual."""
        schema, names = row.schema, row.schema.of_kind("number")
        numbers = (row.numbers.toarray() if sparse.issparse(row.numbers) else row.numbers)[0]
        unusual = np.nan_to_num(np.abs(numbers - self._usual[0]) / self._usual[1])
        ranked = [names[at] for at in np.argsort(-unusual, kind="stable")[:MOST_VALUES]]
        if len(names) > MOST_VALUES and unusual.any():
            ranked = ranked[: np.count_nonzero(unusual)]
        others = [*schema.of_kind("category"), *schema.of_kind("date")]
        candidates = chain(marked, *zip_longest(ranked, others))
        texts, cells = schema.of_kind("text"), []
        shown = list(dict.fromkeys(n for n in candidates if n is not None and n not in texts))
        for name in sorted(shown[:MOST_VALUES], key=schema.names.index):
            cell = row.cells[name][0] if name in row.cells else numbers[names.index(name)]
            if pd.isna(cell) or cell == "":
                cell = "(empty)"
            elif name in schema.of_kind("date"):
                moment = np.datetime64(round(cell * 86_400), "s")
                cell = str(moment).removesuffix("T00:00:00").replace("T", " ")
            elif name not in row.cells:
                cell = f"{cell:.0f}" if abs(cell) < 1e16 and cell % 1 == 0 else f"{cell:.7g}"
            cells.append((shorten(name, 40), shorten(cell, 40), name in marked))
        return cells


def label_examples(scored: Scored, labels: Iterable[int]) -> dict[int, dict[str, list[int]]]:
    """Choose scored rows that each label missed and was wrongly given, the surest first.

    Labels take turns, those with most mistakes first, until there are `MOST_EXAMPLES` rows.
    """
    mistakes, queues = scored.missed.sum(axis=0) + scored.added.sum(axis=0), []
    for label in sorted(labels, key=lambda label: -mistakes[label])[:MOST_EXAMPLES]:
        for key, matrix, sign in (
            ("missed_rows", scored.missed, 1),
            ("added_rows", scored.added, -1),
        ):
            rows = rows_with(matrix, label)
            if label < scored.probabilities.shape[1]:
                rows = rows[np.argsort(sign * scored.probabilities[rows, label], kind="stable")]
            queues.append([(label, key, row) for row in rows[:_PER_LABEL].tolist()])
    found: dict[int, dict[str, list[int]]] = {}
    quoted: set[int] = set()
    for label, key, row in filter(None, chain(*zip_longest(*queues))):
        if row in quoted or len(quoted) < MOST_EXAMPLES:
            quoted.add(row)
            found.setdefault(label, {}).setdefault(key, []).append(row)
    return found


def find_suspects(
    model: Classifier, rows: Rows, y: Any, scored: Scored, quoter: Quoter | None
) -> Suspects:
    """Audit the rows, by answers from models that never saw them; with a `quoter`, quote some."""
    known = len(model.classes_)
    checked = ~scored.true[:, known:].any(axis=1)  # an unseen label is no fault of its row
    places, Y, P = (
        scored.places[checked],
        scored.true[checked, :known],
        scored.probabilities[checked],
    )
    if scored.held_out and isinstance(model, BranchedClassifier) and model.out_of_fold_ is not None:
        places, Y, P = np.arange(len(rows)), model.labels_.encode(y), model.out_of_fold_
    if not len(places):
        return Suspects(0, 0, 0, [])
    found = suspects(model, rows.take(places), Y, P)
    cards = []
    for suspect in islice(found.itertuples(), _MOST_SUSPECTS if quoter else 0):
        assert quoter
        row, suggested = suspect.row, suspect.suggested
        chosen = np.zeros(known, dtype=bool)
        chosen[model.labels_.places(suggested if model.labels_.multilabel_ else [suggested])] = True
        added = np.where(chosen & ~Y[row], P[row], 0)
        wrong = int(added.argmax()) if added.any() else None
        cards.append(quoter.card(int(places[row]), Y[row], chosen, P[row], wrong))
        cards[-1].copies = [quoter.where(int(places[copy])) for copy in suspect.conflicts_with[:3]]
    return Suspects(len(places), len(found), int((found.score > LIKELY_WRONG).sum()), cards)


def _excerpt(text: str, spans: list[tuple[int, int]], length: int) -> list[tuple[str, bool]]:
    """Return the piece of a text around its first span, as (text, whether in a span) runs."""
    start = max(0, spans[0][0] - length // 3) if spans and spans[0][1] > length else 0
    stop = min(len(text), start + length)
    marked = np.zeros(stop - start, dtype=bool)
    for first, last in spans:
        marked[max(0, first - start) : max(0, last - start)] = True
    piece = text[start:stop]
    for word in _KANJI.finditer(piece):  # a mark must not end within a compound
        marked[slice(*word.span())] = marked[slice(*word.span())].any()
    edges = [0, *(np.flatnonzero(np.diff(marked)) + 1).tolist()]
    runs = [
        (legible(re.sub(r"\s+", " ", piece[first:last])), bool(marked[first]))
        for first, last in zip(edges, [*edges[1:], len(piece)], strict=True)
    ]
    return [("…", False)] * (start > 0) + runs + [("…", False)] * (stop < len(text))
