"""Why a label was given: take one word or column away, and run the whole model again."""

import re
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from kinlearn.data.schema import Rows
from kinlearn.decisions.classifier import Classifier
from kinlearn.features.columns import ColumnEncoder
from kinlearn.features.tfidf import TextVectorizer

# Where there are no spaces, a run of one script stands in for a word.
_HAN, _HIRAGANA, _KATAKANA = "々-〇㐀-鿿", "ぁ-ゟ", "ァ-ヿｦ-ﾟ"
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"  # vowel signs, which `\w` leaves out
_LETTERS = rf"(?:[^\W_{_HAN}{_HIRAGANA}{_KATAKANA}]|[{_MARKS}])+"
_WORD = re.compile(
    rf"[{_HAN}]{{1,4}}|[{_HIRAGANA}]+|[{_KATAKANA}]+|[\u0e00-\u0eff]{{1,6}}"
    rf"|{_LETTERS}(?:['’]{_LETTERS})*|\S"
)
# To name a label in Japanese, a term must stand alone: no cut compounds, verb stems or endings.
_JAPANESE_TERM = re.compile(rf"[{_HAN}{_KATAKANA}]{{2,24}}|{_LETTERS}")
_KANA = re.compile(f"[{_HIRAGANA}]")
_BLANK = " \ue000 "  # an unknown word, so that its neighbours do not become a phrase
_MOST_WORDS = 300
_MOST_CHARACTERS = 3_000_000  # over all the altered copies of one text
_PASSAGE_SHARE = 0.15  # of the strongest word's contribution, for a word to be highlighted


class Evidence(NamedTuple):
    """A word or column of one row, and how far each label's logit falls without it."""

    term: str
    drops: np.ndarray
    column: int  # among the text columns; -1 for a table column
    spans: list[tuple[int, int]]


class Explains(Classifier):
    """A classifier that shows which words and columns its labels rest on."""

    def explain(self, X: Any, top: int | None = 10) -> pd.DataFrame:
        """Return the `top` words or columns behind each predicted label; None gives all.

        The frame has the columns row, label, term and contribution: how far the label's log-odds
        fall when the word is taken out, or the column set to its median. A row is named by its
        index in a frame, and else by its position.
        """
        rows, names = self._named_rows(X)
        records = [
            (names[row], self.classes_[label], *found)
            for row, label, evidence in self._evidence(rows)
            for found in strongest(evidence, label, top)
        ]
        return pd.DataFrame(records, columns=["row", "label", "term", "contribution"])

    def passages(self, X: Any) -> pd.DataFrame:
        """Return the stretches of text behind each predicted label, for highlighting.

        The frame has the columns row, label, column, start, stop, passage and contribution, where
        passage is ``text[start:stop]``.
        """
        rows, names = self._named_rows(X)
        texts = self.columns_.texts(rows)
        columns = [self.columns_.names_[place] for place in self.columns_.places("text")]
        records = [
            (names[row], self.classes_[label], name, *found)
            for row, label, evidence in self._evidence(rows)
            for column, name in enumerate(columns)
            for found in passages_of(evidence, label, column, texts[column][row])
        ]
        header = ["row", "label", "column", "start", "stop", "passage", "contribution"]
        return pd.DataFrame(records, columns=header)

    @abstractmethod
    def _log_odds(self, features: Any, texts: list[list[str]]) -> np.ndarray:
        """Return rows x labels log-odds."""

    def _named_rows(self, X: Any) -> tuple[Rows, Any]:
        self._require_fitted()
        rows = self.columns_.read(X)
        return rows, range(len(rows)) if rows.index is None else rows.index

    def _evidence(self, rows: Rows) -> Iterator[tuple[int, int, list[Evidence]]]:
        chosen = self.decide(rows).chosen
        for row, evidence in enumerate(weigh_evidence(self.columns_, rows, self._log_odds)):
            for label in np.flatnonzero(chosen[row]).tolist():
                yield row, label, evidence


def weigh_evidence(
    columns: ColumnEncoder, X: Any, logits: Callable[[Any, list[list[str]]], np.ndarray]
) -> Iterator[list[Evidence]]:
    """Yield the evidence in each row; `logits` maps features and text columns to rows x labels."""
    features, texts = sparse.csr_array(columns.transform(X)), columns.texts(X)
    names, sources = columns.table_names_, columns.sources_
    edges = np.cumsum([len(names), *(len(v.weights_) for v in columns.vectorizers_)])
    neutral = np.zeros(len(names))
    neutral[: len(columns.medians_)] = columns.medians_
    for row in range(features.shape[0]):
        own, cells = features[[row]], [[column[row]] for column in texts]
        whole = logits(own, cells)
        evidence = []

        table = own[:, : len(names)].toarray()[0]
        telling = np.flatnonzero(table != neutral)
        if len(telling):
            owners, firsts = np.unique(sources[telling], return_index=True)
            change = (owners[:, None] == sources[telling]) * (neutral - table)[telling]
            altered = own[[0] * len(owners)] + sparse.csr_array(change) @ _selector(telling, own)
            after = logits(altered, [cell * len(owners) for cell in cells])
            for first, drops in zip(telling[firsts], whole - after, strict=True):
                evidence.append(Evidence(names[first], drops, -1, []))

        for column, vectorizer in enumerate(columns.vectorizers_):
            text = texts[column][row]
            if words := _telling_words(text, vectorizer):
                copies = own[[0] * len(words)]
                blanked = vectorizer.transform(
                    [_without(text, at, _BLANK) for at in words.values()]
                )
                parts = [copies[:, : edges[column]], blanked, copies[:, edges[column + 1] :]]
                shortened = [cell * len(words) for cell in cells]
                shortened[column] = [_without(text, at, "") for at in words.values()]
                drops = whole - logits(sparse.hstack(parts, format="csr"), shortened)
                for (word, spans), drop in zip(words.items(), drops, strict=True):
                    evidence.append(Evidence(word, drop, column, spans))
        yield evidence


def strongest(evidence: list[Evidence], label: int, top: int | None) -> list[tuple[str, float]]:
    """Return the terms that count most for a label, and then those that count most against it."""
    found = [(item.term, float(item.drops[label])) for item in evidence if item.drops[label]]
    return sorted(found, key=lambda pair: -pair[1])[:top]


def passages_of(
    evidence: list[Evidence], label: int, column: int, text: str
) -> list[tuple[int, int, str, float]]:
    """Join neighbouring words that count for a label into (start, stop, passage, contribution)."""
    floor = _PASSAGE_SHARE * max((item.drops[label] for item in evidence), default=0)
    marked = sorted(
        (start, stop, float(item.drops[label]) / len(item.spans))
        for item in evidence
        if item.column == column and item.drops[label] > max(floor, 0)
        for start, stop in item.spans
    )
    joined: list[tuple[int, int, float]] = []
    for start, stop, share in marked:
        if joined and not text[joined[-1][1] : start].strip():
            start, _, earlier = joined.pop()
            share += earlier
        joined.append((start, stop, share))
    return [(start, stop, text[start:stop], share) for start, stop, share in joined]


def label_terms(
    columns: ColumnEncoder,
    texts: list[list[str]],
    Y: np.ndarray,
    table_order: np.ndarray,
    weights: Any,
    top: int = 8,
) -> list[list[str]]:
    """Return each label's strongest words or columns under features x labels linear `weights`."""
    table_names = columns.table_names_
    names, strengths = [table_names[place] for place in table_order], [weights[: len(table_order)]]
    start = len(table_order)
    rows = np.unique(np.concatenate([np.flatnonzero(has)[:40] for has in Y.T]))[:5000]
    for vectorizer, cells in zip(columns.vectorizers_, texts, strict=True):
        counts = Counter(w for row in rows for w in _whole_words(cells[row][:400].lower()))
        words = sorted(word for word, count in counts.items() if count > 1 and word.isalpha())
        stop = start + len(vectorizer.weights_)
        names += words
        strengths.append(vectorizer.transform(words) @ weights[start:stop])
        start = stop
    by_label = sparse.vstack(strengths, format="csr").T.tocsr()
    found = []
    for label in range(Y.shape[1]):
        own = by_label[[label]]
        best = pd.Series(own.data, own.indices).nlargest(top)
        found.append([names[place] for place in best.index[best > 0]])
    return found


def _whole_words(text: str) -> set[str]:
    return set((_JAPANESE_TERM if _KANA.search(text) else _WORD).findall(text))


def _telling_words(text: str, vectorizer: TextVectorizer) -> dict[str, list[tuple[int, int]]]:
    """Return where each word occurs; in a long text, only for the rarest known words."""
    spans = defaultdict(list)
    for match in _WORD.finditer(text):
        spans[match.group().lower()].append(match.span())
    most = int(np.clip(_MOST_CHARACTERS // (len(text) + 1), 10, _MOST_WORDS))
    if len(spans) <= most:
        return spans
    words = list(spans)
    rarest = np.argsort(-vectorizer.transform(words).sum(axis=1), kind="stable")[:most]
    return {words[place]: spans[words[place]] for place in rarest}


def _without(text: str, spans: list[tuple[int, int]], blank: str) -> str:
    starts, stops = zip(*spans, strict=True)
    return blank.join(text[a:b] for a, b in zip((0, *stops), (*starts, None), strict=True))


def _selector(places: np.ndarray, like: sparse.csr_array) -> sparse.csr_array:
    """A matrix that moves column i to column places[i] of a matrix as wide as `like`."""
    entries = np.ones(len(places)), (np.arange(len(places)), places)
    return sparse.csr_array(entries, shape=(len(places), like.shape[1]))
