"""Texts to sentence vectors, by a compiled encoder that lives in the model file."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kinlearn.core.parallel import row_chunks, run_parallel
from kinlearn.core.state import Stateful
from kinlearn.features.encoder.graph import Graph

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_BATCH_TOKENS = 384  # a batch's values then stay in the processor's cache
_TOKEN_CHARACTERS = 16  # text beyond this many characters a token is not even tokenised
_TOKENIZER_BYTES = 200_000_000  # far above any real one
_CHUNK_TEXTS = 4096
_POOLS = {
    "mean": lambda states: states.mean(axis=1),
    "max": lambda states: states.max(axis=1),
    "cls": lambda states: states[:, 0],
}


class Reading(NamedTuple):
    """What one pass of the encoder yields."""

    vectors: np.ndarray  # texts x width, float32, each of length 1
    # For the texts that were asked for, tokens x width from below the top layers, as float16.
    states: dict[int, np.ndarray]


class SentenceEncoder(Stateful):
    """A pretrained encoder with 8-bit weights, cut below the layers that may be tuned.

    Attributes
    ----------
    tokenizer_ : uint8 ndarray
        The tokenizer's JSON, compressed with zlib.
    embeddings_, scales_ : ndarray
        Each token's int8 vector, and its scale.
    lower_, top_ : Graph
    """

    _tag = "sentence-encoder"
    _saved = ("tokenizer_", "embeddings_", "scales_", "lower_", "top_")
    tokenizer_: np.ndarray
    embeddings_: np.ndarray
    scales_: np.ndarray
    lower_: Graph
    top_: Graph

    def __init__(self, name: str, pooling: str, prefix: str, lower_case: bool, window: int) -> None:
        self.name = name
        self.pooling = pooling
        self.prefix = prefix
        self.lower_case = lower_case
        self.window = window

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """Return the pretrained model's texts x width float32 vectors, each of length 1."""
        return self.read(texts).vectors

    def read(
        self, texts: Sequence[str], keep: Iterable[int] = (), title: str | None = None
    ) -> Reading:
        """Return the texts' vectors, and the token states of the texts numbered in `keep`."""
        tokens, kept = self.tokenise(texts), set(keep)
        # Texts that are alike within the window are read once.
        firsts: dict[bytes, int] = {}
        alike = [firsts.setdefault(numbers.tobytes(), row) for row, numbers in enumerate(tokens)]
        wanted = {alike[row] for row in kept}
        batches = equal_lengths({row: tokens[row] for row in firsts.values()})
        tasks = [([tokens[row] for row in rows], not wanted.isdisjoint(rows)) for rows in batches]
        results = run_parallel(self._read_batch, tasks, title=title, local=True)
        width = results[0][0].shape[1] if results else self.embeddings_.shape[1]
        vectors = np.empty((len(texts), width), dtype=np.float32)
        states: dict[int, np.ndarray] = {}
        for rows, (own_vectors, own_states) in zip(batches, results, strict=True):
            vectors[rows] = own_vectors
            states.update(zip(rows, own_states, strict=False))
        return Reading(vectors[alike], {row: states[alike[row]] for row in sorted(kept)})

    def tokenise(self, texts: Sequence[str]) -> list[np.ndarray]:
        """Return each text's token numbers, within the window."""
        tokens = []
        for rows in row_chunks(len(texts), _CHUNK_TEXTS):
            found = self._tokenizer.encode_batch_fast([self._prepare(text) for text in texts[rows]])
            tokens += [np.array(encoding.ids or [0], dtype=np.int32) for encoding in found]
        return tokens

    def embed(self, tokens: np.ndarray) -> np.ndarray:
        """Return the float32 input vectors of an array of token numbers."""
        return self.embeddings_[tokens] * self.scales_[tokens, None]

    @cached_property
    def _tokenizer(self) -> "Tokenizer":
        from tokenizers import Tokenizer

        content = zlib.decompressobj().decompress(self.tokenizer_.tobytes(), _TOKENIZER_BYTES)
        tokenizer = Tokenizer.from_buffer(content)
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.window)
        return tokenizer

    def _prepare(self, text: str) -> str:
        start = " ".join(text[: 8 * _TOKEN_CHARACTERS * self.window].split())
        start = self.prefix + start[: _TOKEN_CHARACTERS * self.window]
        start = start.encode(errors="replace").decode()  # the tokenizer refuses a lone surrogate
        return start.lower() if self.lower_case else start

    def _read_batch(self, tokens: list[np.ndarray], keep: bool) -> tuple[np.ndarray, Any]:
        states = self.lower_(self.embed(np.stack(tokens)))
        pooled = _POOLS[self.pooling](self.top_(states))
        lengths = np.linalg.norm(pooled, axis=1, keepdims=True).clip(1e-12)
        return pooled / lengths, states.astype(np.float16) if keep else ()


def join_columns(texts: list[list[str]]) -> list[str]:
    """Return one text a row from some text columns: short cells first, to be within the window."""
    if len(texts) == 1:
        return texts[0]
    return [". ".join(sorted(filter(None, cells), key=len)) for cells in zip(*texts, strict=True)]


def equal_lengths(sequences: Mapping[int, np.ndarray]) -> list[list[int]]:
    """Cut the sequences' numbers into batches in which all have one length.

    Nothing is padded, so no work is wasted and no text's numbers depend on its batch.
    """
    by_length = defaultdict(list)
    for row, sequence in sequences.items():
        by_length[len(sequence)].append(row)
    return [
        rows[part]
        for length, rows in by_length.items()
        for part in row_chunks(len(rows), max(1, _BATCH_TOKENS // length))
    ]


def as_integers(rows: np.ndarray, steps: int = 127) -> tuple[np.ndarray, np.ndarray]:
    """Return int8 rows, and the scale that takes each back to its size."""
    scales = np.maximum(rows.max(axis=1), -rows.min(axis=1)).clip(1e-12) / np.float32(steps)
    scaled = rows / scales[:, None]
    return np.rint(scaled, out=scaled).astype(np.int8), scales
