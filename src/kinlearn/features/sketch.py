"""A text's rare letter groups, such as those of a name or a part number, as a dense vector."""

import string
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from kinlearn.core.parallel import row_chunks
from kinlearn.core.scores import ratio
from kinlearn.core.state import Stateful

WIDTH = 1024  # squared distances are then within about 4% of those over all the groups
_LONGEST = 3  # groups have from two to this many characters, a word's boundaries included
_HASH_BITS = 20
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MOST_CHARACTERS, _FITTED_CHARACTERS = 2000, 500_000  # of one text, and of all that are counted
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)  # "KX-TG10" is also written "KXTG10"


class TermSketch(Stateful):
    """Adds each group of a text, weighted by the square of its rarity, to one of `WIDTH` sums.

    A group that training never saw counts as the rarest, so that new names still match.
    """

    _tag = "term-sketch"
    _saved = ("hashes_", "counts_", "n_texts_")

    def fit(self, columns: Sequence[Sequence[str]]) -> Self:
        """Count the texts that hold each group, given the shuffled cells of each text column."""
        texts = [text for cells in zip(*columns, strict=True) for text in cells]
        lengths = np.cumsum([min(len(text), _MOST_CHARACTERS) for text in texts])
        self.n_texts_ = int(lengths.searchsorted(_FITTED_CHARACTERS, "right"))
        counts = np.bincount(_groups(texts[: self.n_texts_])[1])
        self.hashes_ = np.flatnonzero(counts > 1).astype(np.int32)
        self.counts_ = counts[self.hashes_].astype(np.int32)
        return self

    def transform(self, columns: Sequence[Sequence[str]]) -> np.ndarray:
        """Return float32 rows of length 1, or 0 without text. Each column counts alike."""
        result = np.empty((len(columns[0]), WIDTH), dtype=np.float32)
        for rows in row_chunks(len(result), 1000):
            result[rows] = unit_rows(np.sum([self._sketch(cells[rows]) for cells in columns], 0))
        return result

    def _sketch(self, texts: Sequence[str]) -> np.ndarray:
        owners, hashes = _groups(texts)
        cells = owners * WIDTH + hashes % WIDTH
        sums = np.bincount(cells, self._weights[hashes], len(texts) * WIDTH)
        return unit_rows(sums.reshape(len(texts), WIDTH))

    @cached_property
    def _weights(self) -> np.ndarray:
        """By hash. Its top bit gives a sign, so that groups which share a sum cancel on average."""
        counts = np.ones(2**_HASH_BITS, dtype=np.float32)
        counts[self.hashes_] = self.counts_
        weights = (1 + np.log((1 + self.n_texts_) / (1 + counts))) ** 2
        weights[len(weights) // 2 :] *= -1
        return weights


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Return the rows at length 1; one of zeros stays so."""
    return ratio(rows, np.linalg.norm(rows, axis=1, keepdims=True))


def _groups(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the text and the hash of each distinct group in each text."""
    texts = [_plain(text) for text in texts]
    joined = "".join(texts).encode("utf-32-le", "surrogatepass")
    codes = np.frombuffer(joined, dtype=np.uint32).astype(np.uint64)
    owners = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    letters, hashes, keys = codes != ord(" "), codes * _MULTIPLIER, []
    whole = letters[:-1] | letters[1:]
    for last in range(1, _LONGEST):
        hashes = (hashes[:-1] ^ (hashes[:-1] >> np.uint64(32)) ^ codes[last:]) * _MULTIPLIER
        if last > 1:
            whole = whole[:-1] & letters[last - 1 : -1]
        short = (hashes >> np.uint64(64 - _HASH_BITS)).astype(np.int64)
        keys.append((owners[:-last] << _HASH_BITS | short)[whole])
    ordered = np.sort(np.concatenate(keys))
    return np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], 2**_HASH_BITS)


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS]).casefold()
    return f" {' '.join(text.translate(_NO_PUNCTUATION).split())} "
