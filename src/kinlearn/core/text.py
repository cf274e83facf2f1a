"""TF-IDF features over the terms of `kinlearn.core.terms`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.parallel import row_chunks, run_parallel
from kinlearn.core.state import Stateful
from kinlearn.core.terms import KIND_SHIFT, N_KINDS, find_terms, normalise

_CHUNK_TEXTS = 1000
_VOCABULARY_CHARACTERS = 50_000_000  # a larger corpus is sampled to choose the vocabulary
_KIND_LENGTHS = np.array([1.0, 0.6, 0.8, 0.4], dtype=np.float32)


class TextVectorizer(Stateful):
    """Sublinear TF-IDF of words, phrases, word pieces and opening words, in rows of length 1.

    Parameters
    ----------
    max_terms : int, default=300_000
        The vocabulary is the commonest terms of those that occur at least twice.
    n_jobs : int, optional
        Threads; all cores by default.
    """

    _saved = ("hashes_", "idf_")

    def __init__(self, max_terms: int = 300_000, n_jobs: int | None = None) -> None:
        self.max_terms = max_terms
        self.n_jobs = n_jobs

    def fit(self, texts: Sequence[str]) -> Self:
        """Learn the vocabulary and how many texts hold each term."""
        texts = texts[:: 1 + sum(map(len, texts)) // _VOCABULARY_CHARACTERS]
        chunks = [(texts[rows],) for rows in row_chunks(len(texts), _CHUNK_TEXTS)]
        found = run_parallel(_hashes_once_per_text, chunks, self.n_jobs, local=True)
        hashes, counts = np.unique(np.concatenate(found), return_counts=True)
        kept = np.flatnonzero(counts >= (2 if len(texts) >= 100 else 1))
        kept = np.sort(kept[np.argsort(-counts[kept], kind="stable")[: self.max_terms]])
        self.hashes_ = hashes[kept]
        self.idf_ = (1 + np.log((1 + len(texts)) / (1 + counts[kept]))).astype(np.float32)
        self.__dict__.pop("_slots", None)
        return self

    def transform(self, texts: Sequence[str]) -> sparse.csr_array:
        """Return a float32 texts x terms matrix."""
        if len(texts) <= _CHUNK_TEXTS:
            return self._transform_chunk(texts)
        chunks = [(texts[rows],) for rows in row_chunks(len(texts), _CHUNK_TEXTS)]
        parts = run_parallel(self._transform_chunk, chunks, self.n_jobs, local=True)
        return sparse.vstack(parts, format="csr")

    def locate(self, text: str) -> tuple[str, np.ndarray, np.ndarray]:
        """Return the normalised text, and the column and span of each known term in it."""
        terms = find_terms([text])
        columns = self._columns(terms.hashes)
        return normalise(text), columns[columns >= 0], terms.spans[columns >= 0]

    def _columns(self, hashes: np.ndarray) -> np.ndarray:
        columns = np.empty(len(hashes), dtype=np.int32)
        _look_up(hashes, self.hashes_, self._slots, columns, False)
        return columns

    @cached_property
    def _slots(self) -> np.ndarray:
        """An open-addressing table from hash to column, at most a quarter full."""
        slots = np.full(4 << len(self.hashes_).bit_length(), -1, dtype=np.int32)
        _look_up(self.hashes_, self.hashes_, slots, np.empty(len(self.hashes_), np.int32), True)
        return slots

    def _transform_chunk(self, texts: Sequence[str]) -> sparse.csr_array:
        terms = find_terms(texts)
        columns = self._columns(terms.hashes)
        values = np.empty(len(columns), dtype=np.float32)
        indptr = np.zeros(len(texts) + 1, dtype=np.int32)
        places = np.empty(len(self.idf_), dtype=np.int32)
        _weigh(
            columns, terms.bounds, self.hashes_, self.idf_, _KIND_LENGTHS, places, values, indptr
        )
        parts = values[: indptr[-1]].copy(), columns[: indptr[-1]].copy(), indptr
        return sparse.csr_array(parts, shape=(len(texts), len(self.idf_)))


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
    hashes: np.ndarray,
    idf: np.ndarray,
    kind_lengths: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
    indptr: np.ndarray,
) -> None:
    """Compact `columns` in place into CSR rows, with their TF-IDF `values`."""
    scales = np.empty(N_KINDS, dtype=np.float32)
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
        for kind in range(N_KINDS):
            scales[kind] = 0
        for place in range(first, n):
            if values[place] > 1:
                values[place] = 1 + np.log(values[place])
            values[place] *= idf[columns[place]]
            scales[hashes[columns[place]] >> KIND_SHIFT] += values[place] ** 2
        total = 0.0
        for kind in range(N_KINDS):
            total += kind_lengths[kind] ** 2 * (scales[kind] > 0)
        for kind in range(N_KINDS):
            scales[kind] = kind_lengths[kind] / np.sqrt(scales[kind] * total)
        for place in range(first, n):
            values[place] *= scales[hashes[columns[place]] >> KIND_SHIFT]
        indptr[text + 1] = n
