"""Rows of numbers, dates, categories and text as one feature matrix."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from kinlearn.core.state import Stateful
from kinlearn.data.copies import fingerprints
from kinlearn.data.inference import fit_rows
from kinlearn.data.schema import Rows, Schema
from kinlearn.features.drift import Drift, Finding
from kinlearn.features.numbers import DATE_PARTS, NumberBlock, date_parts
from kinlearn.features.tfidf import MAX_TERMS, TextVectorizer

_MAX_DENSE_CATEGORIES = 500
_LONG_TAIL, _WILD_SPANS = 0.02, 20  # so few rows, so little outside the range, come by chance
_FOREIGN = 0.5  # a text with a smaller share of known words is unlike the training texts


class ColumnEncoder(Stateful):
    """Passes rows through the schema, and then through one block of features for each kind.

    Features come in this order: the numbers, unscaled; each date's time, weekday, month and hour;
    a 0/1 flag for each of those that had empty cells; one 0/1 feature per category; each text
    column's TF-IDF terms. The matrix is sparse if the input was, or has text or many categories.

    Parameters
    ----------
    text_columns : list of str, optional
        Columns of free text. By default they are told from categories by their contents.
    max_terms : int, default=300_000
        The largest vocabulary of a text column.

    Attributes
    ----------
    schema_ : Schema
    usual_ : dict or None
        The share of training rows with each kind of unusual cell; None if it is not known.
    """

    _tag = "columns"
    _saved = ("schema_", "numbers_", "vectorizers_", "dense_", "usual_")

    def __init__(
        self, text_columns: Sequence[str] | None = None, max_terms: int = MAX_TERMS
    ) -> None:
        self.text_columns = text_columns
        self.max_terms = max_terms

    def fit(self, X: Any) -> Self:
        """Learn the schema, and each column's median, categories or vocabulary."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any) -> np.ndarray | sparse.csr_array:
        """Learn the treatment and return the feature matrix."""
        rows = fit_rows(X, self.text_columns)
        return self.learn_columns(rows).first_transform(rows)

    def learn_columns(self, rows: Rows) -> Self:
        """The first half of `fit_transform`, after which the rows may be put in another order."""
        self.schema_: Schema = rows.schema
        self.numbers_ = NumberBlock().fit(self._measures(rows), self._measure_names)
        self.dense_ = sum(map(len, self.schema_.categories.values())) <= _MAX_DENSE_CATEGORIES
        self.vectorizers_ = [
            TextVectorizer(self.max_terms).fit(cells) for cells in self.texts(rows)
        ]
        return self

    def first_transform(self, rows: Rows) -> np.ndarray | sparse.csr_array:
        """`transform` the training rows, and learn how many unusual cells are normal."""
        features, drift = self.transform(rows), self.drift(rows)
        usual = {finding: count / len(rows) for finding, count in drift.counts.items()}
        for name, vectorizer in zip(self.schema_.of_kind("text"), self.vectorizers_, strict=True):
            usual[name, "foreign"] = float(
                (vectorizer.held_out_shares(rows.cells[name]) < _FOREIGN).mean()
            )
        self.usual_: dict[Finding, float] | None = usual
        return features

    def read(self, X: Any) -> Rows:
        """Return rows in any form as typed values, which every method here also takes."""
        return self.schema_.read(X)

    def transform(self, X: Any) -> np.ndarray | sparse.csr_array:
        """Return the feature matrix. A frame's columns are matched by name, in any order."""
        rows = self.read(X)
        blocks = self._table_blocks(rows)
        for name, vectorizer in zip(self.schema_.of_kind("text"), self.vectorizers_, strict=True):
            block, rows.cache[f"known {name}"] = vectorizer.weigh(rows.cells[name])
            blocks.append(block)
        return _join(blocks)

    def fingerprints(self, rows: Rows, texts: list[list[str]] | None = None) -> np.ndarray:
        """Return a number for each row that only its copies share; `texts` may respell its own."""
        table = _join(self._table_blocks(rows) or [np.zeros((len(rows), 1))])
        return fingerprints(table, self.texts(rows) if texts is None else texts)

    def _table_blocks(self, rows: Rows) -> list[Any]:
        blocks = []
        if self.n_numbers_:
            blocks += self.numbers_.transform(self._measures(rows))
        for name, known in self.schema_.categories.items():
            codes = self.schema_.category_codes(name, rows.cells[name])
            rows.cache[f"known {name}"] = codes >= 0
            block = _one_hot(codes, len(known))
            blocks.append(block.toarray() if self.dense_ else block)
        return blocks

    def texts(self, X: Any) -> list[list[str]]:
        """Return the cells of each text column."""
        names = self.schema_.of_kind("text")
        return [self.read(X).cells[name] for name in names] if names else []

    def known(self, rows: Rows, name: str) -> np.ndarray:
        """Return whether each row's category is known, or the known share of its words."""
        if f"known {name}" not in rows.cache:
            self.transform(rows)
        return rows.cache[f"known {name}"]

    def unusual(self, rows: Rows) -> dict[Finding, np.ndarray]:
        """Return, for each column and each way to be unusual, the rows that are, if any."""
        schema = self.schema_
        found: dict[Finding, np.ndarray] = {}
        if (names := schema.of_kind("number")) and not sparse.issparse(rows.numbers):
            low, high = self.numbers_.ranges_[:, : len(names)]
            span = np.where(high > low, high - low, np.inf)
            outside = (rows.numbers < low - span) | (rows.numbers > high + span)
            for what, cells in (("absent", np.isnan(rows.numbers)), ("outside", outside)):
                found |= {
                    (names[at], what): cells[:, at] for at in np.flatnonzero(cells.any(axis=0))
                }
        for name in schema.of_kind("date"):
            found[name, "absent"] = np.isnan(rows.cells[name])
        for kind, what in (("category", "unknown"), ("text", "foreign")):
            for name in schema.of_kind(kind):
                filled = np.fromiter(map(bool, rows.cells[name]), bool, len(rows))
                found[name, "absent"] = ~filled
                found[name, what] = filled & (self.known(rows, name) < _FOREIGN)
        return {finding: mask for finding, mask in found.items() if mask.any()}

    def drift(self, rows: Rows) -> Drift:
        """Count each column's unusual cells."""
        counts = {finding: int(mask.sum()) for finding, mask in self.unusual(rows).items()}
        for name in [name for name, what in counts if what == "outside"]:
            place = self.schema_.of_kind("number").index(name)
            low, high = self.numbers_.ranges_[:, place]
            farthest = np.nanmax(np.abs(rows.numbers[:, place] - low)) / (high - low)
            if counts[name, "outside"] <= _LONG_TAIL * len(rows) and farthest < _WILD_SPANS:
                del counts[name, "outside"]
        return Drift(len(rows), Counter(counts))

    def places(self, kind: str) -> list[int]:
        """Return the positions of the input columns of one kind."""
        return [place for place, found in enumerate(self.kinds_) if found == kind]

    @property
    def names_(self) -> list[str]:
        """The input columns; "x0", "x1", ... for an array."""
        return self.schema_.names

    @property
    def kinds_(self) -> list[str]:
        """Each input column's kind: "number", "date", "category" or "text"."""
        return self.schema_.kinds

    @property
    def medians_(self) -> np.ndarray:
        """The median of each measurement."""
        return self.numbers_.medians_

    @property
    def n_numbers_(self) -> int:
        """How many leading features are measurements: numbers, and the parts of dates."""
        return len(self.medians_)

    @property
    def sources_(self) -> np.ndarray:
        """For each feature, the position of the input column that it comes from."""
        dates = np.repeat(self.places("date"), len(DATE_PARTS))
        numbers = np.concatenate([self.places("number"), dates]).astype(int)
        widths = [*map(len, self.schema_.categories.values())]
        widths += [len(vectorizer.weights_) for vectorizer in self.vectorizers_]
        expanded = np.array(self.places("category") + self.places("text"), dtype=int)
        return np.concatenate([numbers, numbers[self.numbers_.flagged_], expanded.repeat(widths)])

    @property
    def table_names_(self) -> list[str]:
        """Names of the features that come before the text terms."""
        numbers = self._measure_names
        return [
            *numbers,
            *(f"{numbers[place]} is empty" for place in self.numbers_.flagged_),
            *(f"{n}={value}" for n, known in self.schema_.categories.items() for value in known),
        ]

    @property
    def _measure_names(self) -> list[str]:
        dates = [name + part for name in self.schema_.of_kind("date") for part in DATE_PARTS]
        return self.schema_.of_kind("number") + dates

    def _measures(self, rows: Rows) -> Any:
        dates = [date_parts(rows.cells[name]) for name in self.schema_.of_kind("date")]
        if not dates:
            return rows.numbers
        dense = rows.numbers.toarray() if sparse.issparse(rows.numbers) else rows.numbers
        return np.hstack([dense, *dates])


class ReadsColumns:
    """scikit-learn's input attributes, for an estimator that keeps a fitted `columns_`."""

    columns_: ColumnEncoder

    @property
    def n_features_in_(self) -> int:
        """The number of input columns."""
        return len(self.columns_.names_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The input columns' names, if the estimator was fitted on a frame."""
        if not self.columns_.schema_.named:
            raise AttributeError("The estimator was fitted without column names.")
        return np.array(self.columns_.names_, dtype=object)


def _join(blocks: list[Any]) -> np.ndarray | sparse.csr_array:
    if len(blocks) == 1:
        return blocks[0]
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.hstack(blocks)


def _one_hot(codes: np.ndarray, width: int) -> sparse.csr_array:
    rows = np.flatnonzero(codes >= 0)
    ones = np.ones(len(rows), dtype=np.float32)
    return sparse.csr_array((ones, (rows, codes[rows])), shape=(len(codes), width))
