"""Cutting text into hashed terms, in any language, in one compiled pass over code points."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from kinlearn.core.jit import kernel

# A term's kind is the top bits of its hash, so a sorted vocabulary has one block per kind.
WORD, PHRASE, PIECE, LEAD = range(4)
KIND_SHIFT = 60

_LEAD_TOKENS = 12  # the opening words, often a title, also count as terms of their own
_PIECE_LENGTH = 4  # characters in a piece of a word, its two boundaries included
_PIECE_TOKENS = 60  # pieces help short texts and swamp long ones, so they stop here

_SPACE, _LETTER, _SYMBOL, _UNSPACED = range(4)
_UNSPACED_SCRIPTS = [
    (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x3007),  # ideographic marks
    (0x3040, 0x30FF),  # kana
    (0x3400, 0x9FFF),  # Chinese characters
    (0xAC00, 0xD7AF),  # Hangul: spaced, but particles join the word
    (0x1FFFF, 0x1FFFF),  # stands for all later planes, which are mostly Chinese characters
]
_KANA, _NOT_KANJI = re.compile("[ぁ-ヿ]"), re.compile("[^一-鿿]+")
_PRIME = 0x100000001B3
_BOUNDARY = 32


class Terms(NamedTuple):
    """Every term of some texts, text by text."""

    hashes: np.ndarray
    bounds: np.ndarray  # text i has the terms bounds[i]:bounds[i + 1]


def find_terms(texts: Sequence[str]) -> Terms:
    """Return the words, phrases, word pieces and opening words of each text.

    Case, width and the values of digits are ignored, and each punctuation mark is a word. In a
    script without spaces each character is a word, so phrases are character bigrams and trigrams.
    Japanese is read a second time as its kanji alone, which joins words across their particles.
    """
    texts = [reading for text in texts for reading in _readings(text)]
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), dtype=np.uint32)
    ends = np.cumsum([0, *map(len, texts)])
    hashes = np.empty(5 * len(codes), dtype=np.int64)  # no character yields more than five terms
    bounds = np.zeros_like(ends)
    _scan(codes, ends, *_character_tables(), hashes, bounds)
    return Terms(hashes[: bounds[-1]], bounds[::2].copy())


def _readings(text: str) -> tuple[str, str]:
    text = unicodedata.normalize("NFKC", text)
    return text, "" if text.isascii() or not _KANA.search(text) else _NOT_KANJI.sub("", text)


@cache
def _character_tables() -> tuple[np.ndarray, np.ndarray]:
    """Each code point's role, and the code point it is read as."""
    characters = [chr(code) for code in range(0x20000)]
    category = np.array(list(map(unicodedata.category, characters)))
    major = category.astype("U1")
    roles = np.full(len(characters), _SYMBOL, dtype=np.uint8)
    roles[np.isin(major, ["L", "M", "N"])] = _LETTER
    roles[(major == "Z") | np.isin(category, ["Cc", "Cf"])] = _SPACE
    roles[0xFE00:0xFE10] = _SPACE  # variation selectors only style the emoji before them
    for first, last in _UNSPACED_SCRIPTS:
        roles[first : last + 1] = _UNSPACED
    folded = np.arange(len(characters), dtype=np.uint32)
    for code in np.flatnonzero(np.isin(category, ["Lu", "Lt", "Ll"])):
        folded[code] = ord(characters[code].casefold()[0])
    folded[category == "Nd"] = ord("0")
    folded[ord("’")] = ord("'")
    return roles, folded


@kernel
def _term(state: int, kind: int) -> int:
    mixed = (state ^ (state >> 29)) * 0x2545F4914F6CDD1D
    return ((mixed ^ (mixed >> 32)) & ((1 << KIND_SHIFT) - 1)) | (kind << KIND_SHIFT)


@kernel
def _scan(
    codes: np.ndarray,
    ends: np.ndarray,
    roles: np.ndarray,
    folded: np.ndarray,
    hashes: np.ndarray,
    bounds: np.ndarray,
) -> None:
    top = len(roles) - 1
    n = 0
    for text in range(len(ends) - 1):
        stop, end = ends[text], ends[text + 1]
        n_tokens = unspaced_run = last_word = last_pair = 0
        while stop < end:
            start = stop
            stop += 1
            code: Any = np.int64(codes[start])
            role = roles[min(code, top)]
            if role == _SPACE:
                continue
            code = np.int64(folded[code]) if code < top else code
            word: Any = (code + (text % 2 << 32)) * _PRIME  # a second reading has terms of its own
            while role == _LETTER and stop < end and roles[min(codes[stop], top)] == _LETTER:
                word = (word ^ folded[codes[stop]]) * _PRIME
                stop += 1
            hashes[n] = _term(word, WORD)
            n += 1
            if n_tokens < _LEAD_TOKENS:
                hashes[n] = _term(word, LEAD)
                n += 1

            pair = ((last_word ^ (last_word >> 31)) * _PRIME ^ word) * _PRIME
            if n_tokens:
                hashes[n] = _term(pair, PHRASE)
                n += 1
            unspaced_run = unspaced_run + 1 if role == _UNSPACED else 0
            if unspaced_run >= 2 and n_tokens < 2 * _LEAD_TOKENS:  # a word is about two characters
                hashes[n] = _term(pair, LEAD)
                n += 1
            if unspaced_run >= 3:
                hashes[n] = _term(
                    ((last_pair ^ (last_pair >> 31)) * _PRIME ^ word) * _PRIME, PHRASE
                )
                n += 1
            last_word, last_pair = word, pair

            if role == _LETTER and n_tokens < _PIECE_TOKENS:
                for first in range(start - 1, stop + 2 - _PIECE_LENGTH):
                    piece = 0
                    for at in range(first, first + _PIECE_LENGTH):
                        inside = start <= at < stop
                        piece = (piece ^ (folded[codes[at]] if inside else _BOUNDARY)) * _PRIME
                    hashes[n] = _term(piece, PIECE)
                    n += 1
            n_tokens += 1
        bounds[text + 1] = n
