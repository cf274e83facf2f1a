"""TF-IDF features over the terms of `kinlearn.features.terms`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from kinlearn.core.jit import kernel
from kinlearn.core.lanes import prefetch
from kinlearn.core.parallel import core_count, row_chunks, run_parallel
from kinlearn.core.state import Stateful
from kinlearn.features.terms import KIND_SHIFT, SPELLING, WORD, TermRules

MAX_TERMS = 300_000
_CHUNK_TEXTS = 1000
_LITTLE_CHARACTERS = 50_000
_VOCABULARY_CHARACTERS = 50_000_000  # a larger corpus is sampled to choose the vocabulary
_KIND_WEIGHTS = np.array([1.0, 0.6, 0.6, 0.6, 0.6])  # word, phrase, piece, lead, spelling
_LEAST_SPELLINGS = 3  # texts; most numbers that occur in only two do so by chance
_DAMPED = 1 + np.log(np.arange(64, dtype=np.float32).clip(1))  # by count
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
        found, counts = zip(*run_parallel(self._count_chunk, chunks, local=True), strict=True)
        hashes, places = np.unique(np.concatenate(found), return_inverse=True)
        counts = np.bincount(places, np.concatenate(counts)).astype(int)
        least = np.where(hashes >> KIND_SHIFT == SPELLING, _LEAST_SPELLINGS, 2)
        # In a little text most terms occur once, and are too many to lose.
        little = len(texts) < 100 or sum(map(len, texts)) < _LITTLE_CHARACTERS
        kept = np.flatnonzero(counts >= (1 if little else least))
        kept = np.sort(kept[np.argsort(-counts[kept], kind="stable")[: self.max_terms]])
        self.hashes_, self._counts = hashes[kept], counts[kept]
        idf = 1 + np.log((1 + len(texts)) / (1 + counts[kept]))
        self.weights_ = (idf * _KIND_WEIGHTS[self.hashes_ >> KIND_SHIFT]).astype(np.float32)
        self.__dict__.pop("_table", None)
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
        values, columns = np.empty(0, dtype=np.float32), np.empty(0, dtype=np.int32)
        lengths, shares = [np.zeros(1, dtype=int)], []
        chunks = [(texts[rows],) for rows in row_chunks(len(texts), _CHUNK_TEXTS)]
        for batch in row_chunks(len(chunks), 4 * core_count()):
            for part, known in run_parallel(self._weigh_chunk, chunks[batch], local=True):
                # Growing in place, since stacking the parts would hold every entry twice.
                for whole, own in ((values, part.data), (columns, part.indices)):
                    whole.resize(len(whole) + len(own), refcheck=False)
                    whole[len(whole) - len(own) :] = own
                lengths.append(np.diff(part.indptr))
                shares.append(known)
        indptr = np.concatenate(lengths).cumsum(dtype=np.int32 if len(values) < 2**31 else int)
        shape = len(texts), len(self.weights_)
        return sparse.csr_array((values, columns, indptr), shape), np.concatenate(shares)

    def held_out_shares(self, texts: Sequence[str]) -> np.ndarray:
        """Right after `fit`: the known shares of a sample of its texts, had each been left out."""
        terms = self.rules_.find(sorted(texts)[:: 1 + len(texts) // _CHUNK_TEXTS])
        seen_again = self.hashes_[self._counts > self._counts.min(initial=2)]
        words = terms.hashes >> KIND_SHIFT == WORD
        known = words.copy()
        known[words] = np.isin(terms.hashes[words], seen_again[seen_again >> KIND_SHIFT == WORD])
        totals, knowns = (np.diff(np.r_[0, part.cumsum()][terms.bounds]) for part in (words, known))
        return knowns[totals > 0] / totals[totals > 0] if totals.any() else np.ones(1)

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        """The hashes, with one more for an empty slot to point at, and their slots."""
        return np.append(self.hashes_, 0), _index(self.hashes_, 4)[0]

    def _weigh_chunk(self, texts: Sequence[str]) -> tuple[sparse.csr_array, np.ndarray]:
        terms = self.rules_.find(texts)
        columns = np.empty(len(terms.hashes), dtype=np.int32)
        _look_up(terms.hashes, *self._table, columns, False)
        values = np.empty(len(columns), dtype=np.float32)
        indptr = np.zeros(len(texts) + 1, dtype=np.int32)
        counts = np.zeros(len(self.weights_) + 1, dtype=np.int32)
        shares, scaling = np.empty(len(texts)), (self.weights_, self.length_power_)
        _weigh(terms.hashes, columns, terms.bounds, *scaling, counts, values, indptr, shares)
        parts = values[: indptr[-1]].copy(), columns[: indptr[-1]].copy(), indptr
        return sparse.csr_array(parts, shape=(len(texts), len(self.weights_))), shares

    def _count_chunk(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct terms, and how many of the texts hold each."""
        terms = self.rules_.find(texts)
        firsts = _index(terms.hashes, 1)[1]
        counts, last_texts = np.zeros((2, len(firsts)), dtype=np.int32)
        _count(firsts, terms.bounds, last_texts, counts)
        return terms.hashes[counts > 0], counts[counts > 0]


def _index(hashes: np.ndarray, room: int) -> tuple[np.ndarray, np.ndarray]:
    """Return an open-addressing table of each hash's first place, and that place for each."""
    slots = np.full(room << len(hashes).bit_length(), -1, dtype=np.int32)
    firsts = np.empty(len(hashes), dtype=np.int32)
    _look_up(hashes, hashes, slots, firsts, True)
    return slots, firsts


@kernel
def _count(
    firsts: np.ndarray, bounds: np.ndarray, last_texts: np.ndarray, counts: np.ndarray
) -> None:
    for text in range(1, len(bounds)):
        for term in range(bounds[text - 1], bounds[text]):
            counts[firsts[term]] += last_texts[firsts[term]] != text
            last_texts[firsts[term]] = text


@kernel
def _look_up(
    hashes: np.ndarray, known: np.ndarray, slots: np.ndarray, columns: np.ndarray, insert: bool
) -> None:
    mask, last = len(slots) - 1, len(hashes) - 1
    for term in range(len(hashes)):
        prefetch(slots, hashes[min(term + 16, last)] & mask)
        prefetch(known, slots[hashes[min(term + 8, last)] & mask])
        slot = hashes[term] & mask
        while (slots[slot] >= 0) & (known[slots[slot]] != hashes[term]):
            slot = (slot + 1) & mask
        if insert and slots[slot] < 0:
            slots[slot] = term
        columns[term] = slots[slot]


@kernel
def _weigh(
    hashes: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    length_power: float,
    counts: np.ndarray,
    values: np.ndarray,
    indptr: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Compact `columns` in place into CSR rows, with their TF-IDF `values`."""
    n = 0
    for text in range(len(bounds) - 1):
        first, words, known = n, 0, 0
        for term in range(bounds[text], bounds[text + 1]):
            # Without branches: whether a term is known, or a repeat, is hard to guess.
            column, is_word = columns[term], hashes[term] >> KIND_SHIFT == WORD
            words, known = words + is_word, known + (is_word & (column >= 0))
            columns[n] = column
            n += (counts[column] == 0) & (column >= 0)
            counts[column] += 1
        squares = np.float32(0)
        for place in range(first, n):
            count, counts[columns[place]] = counts[columns[place]], 0
            damped = _DAMPED[count] if count < len(_DAMPED) else 1 + np.log(np.float32(count))
            values[place] = damped * weights[columns[place]]
            squares += values[place] * values[place]
        scale = np.float32(squares ** (-length_power / 2))
        for place in range(first, n):
            values[place] *= scale
        indptr[text + 1], shares[text] = n, known / max(words, 1)
