"""TF-IDF features over the terms of `kinlearn.features.terms`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.parallel import row_chunks, run_parallel
from kinlearn.core.state import Stateful
from kinlearn.features.terms import KIND_SHIFT, find_terms

MAX_TERMS = 300_000
_CHUNK_TEXTS = 1000
_VOCABULARY_CHARACTERS = 50_000_000  # a larger corpus is sampled to choose the vocabulary
_KIND_WEIGHTS = np.array([1.0, 0.6, 0.6, 0.6])  # word, phrase, piece, lead
LENGTH_POWER = 0.6  # dividing by a row's full length would mute the evidence in long texts


class TextVectorizer(Stateful):
    """Sublinear TF-IDF of words, phrases, word pieces and opening words.

    Rows are scaled so that a typical training text has length 1.

    Parameters
    ----------
    max_terms : int, default=300_000
        The vocabulary is the commonest terms of those that occur at least twice.
    """

    _tag = "tfidf"
    _saved = ("hashes_", "weights_")

    def __init__(self, max_terms: int = MAX_TERMS) -> None:
        self.max_terms = max_terms

    def fit(self, texts: Sequence[str]) -> Self:
        """Learn the vocabulary and how many texts hold each term."""
        texts = sorted(texts)[:: 1 + sum(map(len, texts)) // _VOCABULARY_CHARACTERS]
        chunks = [(texts[rows],) for rows in row_chunks(len(texts), _CHUNK_TEXTS)]
        found = run_parallel(_hashes_once_per_text, chunks, local=True)
        hashes, counts = np.unique(np.concatenate(found), return_counts=True)
        kept = np.flatnonzero(counts >= (2 if len(texts) >= 100 else 1))
        kept = np.sort(kept[np.argsort(-counts[kept], kind="stable")[: self.max_terms]])
        self.hashes_ = hashes[kept]
        idf = 1 + np.log((1 + len(texts)) / (1 + counts[kept]))
        self.weights_ = (idf * _KIND_WEIGHTS[self.hashes_ >> KIND_SHIFT]).astype(np.float32)
        self.__dict__.pop("_slots", None)
        sample = self._transform_chunk(texts[:: 1 + len(texts) // _CHUNK_TEXTS])
        typical = np.sqrt((sample.data**2).sum() / sample.shape[0]) or 1.0
        self.weights_ /= typical ** (1 / (1 - LENGTH_POWER))
        return self

    def transform(self, texts: Sequence[str]) -> sparse.csr_array:
        """Return a float32 texts x terms matrix."""
        if len(texts) <= _CHUNK_TEXTS:
            return self._transform_chunk(texts)
        chunks = [(texts[rows],) for rows in row_chunks(len(texts), _CHUNK_TEXTS)]
        parts = run_parallel(self._transform_chunk, chunks, local=True)
        return sparse.vstack(parts, format="csr")

    @cached_property
    def _slots(self) -> np.ndarray:
        """An open-addressing table from hash to column, at most a quarter full."""
        slots = np.full(4 << len(self.hashes_).bit_length(), -1, dtype=np.int32)
        _look_up(self.hashes_, self.hashes_, slots, np.empty(len(self.hashes_), np.int32), True)
        return slots

    def _transform_chunk(self, texts: Sequence[str]) -> sparse.csr_array:
        terms = find_terms(texts)
        columns = np.empty(len(terms.hashes), dtype=np.int32)
        _look_up(terms.hashes, self.hashes_, self._slots, columns, False)
        values = np.empty(len(columns), dtype=np.float32)
        indptr = np.zeros(len(texts) + 1, dtype=np.int32)
        places = np.empty(len(self.weights_), dtype=np.int32)
        _weigh(columns, terms.bounds, self.weights_, places, values, indptr)
        parts = values[: indptr[-1]].copy(), columns[: indptr[-1]].copy(), indptr
        return sparse.csr_array(parts, shape=(len(texts), len(self.weights_)))


def _hashes_once_per_text(texts: Sequence[str]) -> np.ndarray:
    terms = find_terms(texts)
    owners = np.repeat(np.arange(len(texts)), np.diff(terms.bounds))
    # Salting a hash with its text's number makes repeats within a text, and only those, equal.
    _, first = np.unique(terms.hashes + owners, return_index=True)
    return terms.hashes[first]


@kernel
def _look_up(
    hashes: np.ndarray, known: np.ndarray, slots: np.ndarray, columns: np.ndarray, insert: bool
) -> None:
    mask = len(slots) - 1
    for term in range(len(hashes)):
        slot = hashes[term] & mask
        while slots[slot] >= 0 and known[slots[slot]] != hashes[term]:
            slot = (slot + 1) & mask
        if insert:
            slots[slot] = term
        columns[term] = slots[slot]


@kernel
def _weigh(
    columns: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
    indptr: np.ndarray,
) -> None:
    """Compact `columns` in place into CSR rows, with their TF-IDF `values`."""
    n = 0
    for text in range(len(bounds) - 1):
        first = n
        for term in range(bounds[text], bounds[text + 1]):
            column = columns[term]
            if column < 0:
                continue
            # `places` is never cleared: an entry is believed only if it points back to itself.
            place = places[column]
            if first <= place < n and columns[place] == column:
                values[place] += 1
            else:
                places[column], columns[n], values[n] = n, column, 1
                n += 1
        squares = 0.0
        for place in range(first, n):
            if values[place] > 1:
                values[place] = 1 + np.log(values[place])
            values[place] *= weights[columns[place]]
            squares += values[place] ** 2
        scale = squares ** (-LENGTH_POWER / 2)
        for place in range(first, n):
            values[place] *= scale
        indptr[text + 1] = n
