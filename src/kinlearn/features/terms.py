"""Cutting text into hashed terms, in any language, in one compiled pass over code points."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kinlearn.core.jit import kernel
from kinlearn.core.state import Stateful
from kinlearn.features.characters import KANA, KANJI, LETTER, SPACE, TANGLED, UNSPACED, alphabet

# A term's kind is the top bits of its hash, so a sorted vocabulary has one block per kind.
WORD, PHRASE, PIECE, LEAD, SPELLING = range(5)
KIND_SHIFT = 60

# Hashes are unsigned: the compiler may do anything with a signed number that overflows.
_PRIME, _MIXER = np.uint64(0x100000001B3), np.uint64(0x2545F4914F6CDD1D)
_ZERO, _BOUNDARY, _LOW_BITS = np.uint64(0), np.uint64(32), np.uint64((1 << KIND_SHIFT) - 1)


class Terms(NamedTuple):
    """Every term of some texts, text by text."""

    hashes: np.ndarray
    bounds: np.ndarray  # text i has the terms bounds[i]:bounds[i + 1]


@dataclass(frozen=True)
class TermRules(Stateful):
    """All that decides a text's terms. A model keeps its own, so they can change for later ones."""

    _tag = "term-rules"

    lead_tokens: int = 12  # the opening words, often a title, also count as terms of their own
    piece_length: int = 4  # characters in a piece of a word, its two boundaries included
    piece_tokens: int = 60  # pieces help short texts and swamp long ones, so they stop here
    spellings: bool = True  # words drop their accents, and their exact spelling is one more term
    signed_shifts: bool = False  # as some compilers made of format 1's hash

    def find(self, texts: Sequence[str]) -> Terms:
        """Return the words, phrases, word pieces and opening words of each text.

        These ignore case, width, accents and the values of digits, and each punctuation mark is a
        word. In a script without spaces each character is a word, so phrases are character bigrams
        and trigrams. Japanese is read a second time as its kanji alone, which joins words across
        their particles.
        """
        letters = alphabet(self.spellings)
        codes, ends = letters.read(texts)
        most = 5 if codes.max(initial=0) < KANA[0] else 10  # five a character and reading
        hashes = np.empty(most * len(codes), dtype=np.int64)
        bounds, tables = np.zeros_like(ends), (letters.roles, letters.folded, letters.exact)
        sizes = self.lead_tokens, self.piece_length, self.piece_tokens
        sign = np.uint64(2**64 - 1 if self.signed_shifts else 0)
        _scan(codes, ends, *tables, *sizes, sign, hashes, bounds)
        return Terms(hashes[: bounds[-1]], bounds)


@kernel
def _stir(state: Any, bits: int, sign: Any) -> Any:
    """Return ``state ^ (state >> bits)``; with all bits of `sign` set, the shift keeps the sign."""
    filling = (sign * (state >> np.uint64(63))) << np.uint64(64 - bits)
    return state ^ (state >> np.uint64(bits) | filling)


@kernel
def _term(state: Any, kind: int, sign: Any) -> Any:
    mixed = _stir(_stir(state, 29, sign) * _MIXER, 32, sign)
    return np.int64(mixed & _LOW_BITS) | (kind << KIND_SHIFT)


@kernel
def _scan(
    codes: np.ndarray,
    ends: np.ndarray,
    roles: np.ndarray,
    folded: np.ndarray,
    exact: np.ndarray,
    lead_tokens: int,
    piece_length: int,
    piece_tokens: int,
    sign: Any,
    hashes: np.ndarray,
    bounds: np.ndarray,
) -> None:
    n, has_kana = 0, False
    for turn in range(2 * (len(ends) - 1)):
        text, again = turn // 2, turn % 2
        stop, end = ends[text], ends[text + 1] if has_kana or not again else 0
        reading, has_kana = np.uint64(again << 32), False  # a second reading has terms of its own
        n_tokens = unspaced_run = 0
        last_word = last_pair = _ZERO
        while stop < end:
            start, code = stop, codes[stop]
            stop += 1
            role = roles[code] % TANGLED
            if role == SPACE or (again and not KANJI[0] <= exact[code] <= KANJI[1]):
                continue
            has_kana |= KANA[0] <= exact[code] <= KANA[1]
            word = (np.uint64(folded[code]) + reading) * _PRIME
            spelling = (np.uint64(exact[code]) + reading) * _PRIME
            while role == LETTER and stop < end and roles[codes[stop]] % TANGLED == LETTER:
                word = (word ^ np.uint64(folded[codes[stop]])) * _PRIME
                spelling = (spelling ^ np.uint64(exact[codes[stop]])) * _PRIME
                stop += 1
            hashes[n] = _term(word, WORD, sign)
            n += 1
            if spelling != word and role == LETTER:
                hashes[n] = _term(spelling, SPELLING, sign)
                n += 1
            if n_tokens < lead_tokens:
                hashes[n] = _term(word, LEAD, sign)
                n += 1

            pair = (_stir(last_word, 31, sign) * _PRIME ^ word) * _PRIME
            if n_tokens:
                hashes[n] = _term(pair, PHRASE, sign)
                n += 1
            unspaced_run = unspaced_run + 1 if role == UNSPACED else 0
            if unspaced_run >= 2 and n_tokens < 2 * lead_tokens:  # a word is about two characters
                hashes[n] = _term(pair, LEAD, sign)
                n += 1
            if unspaced_run >= 3:
                hashes[n] = _term(
                    (_stir(last_pair, 31, sign) * _PRIME ^ word) * _PRIME, PHRASE, sign
                )
                n += 1
            last_word, last_pair = word, pair

            if role == LETTER and n_tokens < piece_tokens:
                for first in range(start - 1, stop + 2 - piece_length):
                    piece = _ZERO
                    for at in range(first, first + piece_length):
                        letter = np.uint64(folded[codes[at]]) if start <= at < stop else _BOUNDARY
                        piece = (piece ^ letter) * _PRIME
                    hashes[n] = _term(piece, PIECE, sign)
                    n += 1
            n_tokens += 1
        bounds[text + 1] = n
