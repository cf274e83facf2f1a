"""TF-IDF features over the terms of `kinlearn.features.terms`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.parallel import row_chunks, run_parallel
from kinlearn.core.state import Stateful
from kinlearn.features.terms import KIND_SHIFT, SPELLING, WORD, TermRules

MAX_TERMS = 300_000
_CHUNK_TEXTS = 1000
_LITTLE_CHARACTERS = 50_000
_VOCABULARY_CHARACTERS = 50_000_000  # a larger corpus is sampled to choose the vocabulary
_KIND_WEIGHTS = np.array([1.0, 0.6, 0.6, 0.6, 0.6])  # word, phrase, piece, lead, spelling
_LEAST_SPELLINGS = 3  # texts; most numbers that occur in only two do so by chance
LENGTH_POWER = 0.6  # dividing by a row's full length would mute the evidence in long texts


class TextVectorizer(Stateful):
    """Sublinear TF-IDF of words, phrases, word pieces, opening words and exact spellings.

    Rows are scaled so that a typical training text has length 1.

    Parameters
    ----------
    max_terms : int, default=300_000
        The vocabulary is the commonest terms of those that occur at least twice.
    """

    _tag = "tfidf"
    _saved = ("rules_", "length_power_", "hashes_", "weights_")

    def __init__(self, max_terms: int = MAX_TERMS) -> None:
        self.max_terms = max_terms

    def fit(self, texts: Sequence[str]) -> Self:
        """Learn the vocabulary and how many texts hold each term."""
        self.rules_, self.length_power_ = TermRules(), LENGTH_POWER
        texts = sorted(texts)[:: 1 + sum(map(len, texts)) // _VOCABULARY_CHARACTERS]
        chunks = [(texts[rows],) for rows in row_chunks(len(texts), _CHUNK_TEXTS)]
        found = run_parallel(self._hashes_once_per_text, chunks, local=True)
        hashes, counts = np.unique(np.concatenate(found), return_counts=True)
        least = np.where(hashes >> KIND_SHIFT == SPELLING, _LEAST_SPELLINGS, 2)
        # In a little text most terms occur once, and are too many to lose.
        little = len(texts) < 100 or sum(map(len, texts)) < _LITTLE_CHARACTERS
        kept = np.flatnonzero(counts >= (1 if little else least))
        kept = np.sort(kept[np.argsort(-counts[kept], kind="stable")[: self.max_terms]])
        self.hashes_, self._counts = hashes[kept], counts[kept]
        idf = 1 + np.log((1 + len(texts)) / (1 + counts[kept]))
        self.weights_ = (idf * _KIND_WEIGHTS[self.hashes_ >> KIND_SHIFT]).astype(np.float32)
        self.__dict__.pop("_slots", None)
        sample = self._weigh_chunk(texts[:: 1 + len(texts) // _CHUNK_TEXTS])[0]
        typical = np.sqrt((sample.data**2).sum() / sample.shape[0]) or 1.0
        self.weights_ /= typical ** (1 / (1 - LENGTH_POWER))
        return self

    def transform(self, texts: Sequence[str]) -> sparse.csr_array:
        """Return a float32 texts x terms matrix."""
        return self.weigh(texts)[0]

    def weigh(self, texts: Sequence[str]) -> tuple[sparse.csr_array, np.ndarray]:
        """Return `transform`'s matrix, and the share of each text's words that are known."""
        if len(texts) <= _CHUNK_TEXTS:
            return self._weigh_chunk(texts)
        chunks = [(texts[rows],) for rows in row_chunks(len(texts), _CHUNK_TEXTS)]
        parts, shares = zip(*run_parallel(self._weigh_chunk, chunks, local=True), strict=True)
        return sparse.vstack(parts, format="csr"), np.concatenate(shares)

    def held_out_shares(self, texts: Sequence[str]) -> np.ndarray:
        """Right after `fit`: the known shares of a sample of its texts, had each been left out."""
        terms = self.rules_.find(sorted(texts)[:: 1 + len(texts) // _CHUNK_TEXTS])
        seen_again = self.hashes_[self._counts > self._counts.min(initial=2)]
        words = terms.hashes >> KIND_SHIFT == WORD
        known = words & np.isin(terms.hashes, seen_again)
        totals, knowns = (np.diff(np.r_[0, part.cumsum()][terms.bounds]) for part in (words, known))
        return knowns[totals > 0] / totals[totals > 0] if totals.any() else np.ones(1)

    @cached_property
    def _slots(self) -> np.ndarray:
        """An open-addressing table from hash to column, at most a quarter full."""
        slots = np.full(4 << len(self.hashes_).bit_length(), -1, dtype=np.int32)
        _look_up(self.hashes_, self.hashes_, slots, np.empty(len(self.hashes_), np.int32), True)
        return slots

    def _weigh_chunk(self, texts: Sequence[str]) -> tuple[sparse.csr_array, np.ndarray]:
        terms = self.rules_.find(texts)
        columns = np.empty(len(terms.hashes), dtype=np.int32)
        _look_up(terms.hashes, self.hashes_, self._slots, columns, False)
        values = np.empty(len(columns), dtype=np.float32)
        indptr = np.zeros(len(texts) + 1, dtype=np.int32)
        places = np.empty(len(self.weights_), dtype=np.int32)
        shares, scaling = np.empty(len(texts)), (self.weights_, self.length_power_)
        _weigh(terms.hashes, columns, terms.bounds, *scaling, places, values, indptr, shares)
        parts = values[: indptr[-1]].copy(), columns[: indptr[-1]].copy(), indptr
        return sparse.csr_array(parts, shape=(len(texts), len(self.weights_))), shares

    def _hashes_once_per_text(self, texts: Sequence[str]) -> np.ndarray:
        terms = self.rules_.find(texts)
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
    hashes: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    length_power: float,
    places: np.ndarray,
    values: np.ndarray,
    indptr: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Compact `columns` in place into CSR rows, with their TF-IDF `values`."""
    n = 0
    for text in range(len(bounds) - 1):
        first, words, known = n, 0, 0
        for term in range(bounds[text], bounds[text + 1]):
            column = columns[term]
            is_word = hashes[term] >> KIND_SHIFT == WORD
            words, known = words + is_word, known + (is_word and column >= 0)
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
        scale = squares ** (-length_power / 2)
        for place in range(first, n):
            values[place] *= scale
        indptr[text + 1], shares[text] = n, known / max(words, 1)
