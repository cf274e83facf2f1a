"""Cutting text into hashed terms, in any language, in one compiled pass over code points."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from kinlearn.core.jit import kernel
from kinlearn.core.state import Stateful

# A term's kind is the top bits of its hash, so a sorted vocabulary has one block per kind.
WORD, PHRASE, PIECE, LEAD, SPELLING = range(5)
KIND_SHIFT = 60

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
_ACCENTED_SCRIPTS = [(0x00C0, 0x06FF), (0x1E00, 0x1FFF)]  # Latin, Greek, Cyrillic, Hebrew, Arabic
_WITH_STROKE = dict(zip("øłđħıґ", "oldhiг", strict=True))  # Unicode does not take these apart
# Stress marks, Hebrew and Arabic vowels, Arabic's stretching, and invisible hints at line breaks.
_OPTIONAL = re.compile(
    "[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640"
    "\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e4\u06e7\u06e8\u06ea-\u06ed\u200d\u2060]"
)
_KANA, _NOT_KANJI = re.compile("[ぁ-ヿ]"), re.compile("[^一-鿿]+")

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
        texts = [reading for text in texts for reading in self._readings(text)]
        codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), dtype=np.uint32)
        ends = np.cumsum([0, *map(len, texts)])
        hashes = np.empty(5 * len(codes), dtype=np.int64)  # no character yields more than five
        bounds = np.zeros_like(ends)
        sizes = self.lead_tokens, self.piece_length, self.piece_tokens
        sign = np.uint64(2**64 - 1 if self.signed_shifts else 0)
        _scan(codes, ends, *character_tables(self.spellings), *sizes, sign, hashes, bounds)
        return Terms(hashes[: bounds[-1]], bounds[::2].copy())

    def _readings(self, text: str) -> tuple[str, str]:
        if text.isascii():
            return text, ""
        text = unicodedata.normalize("NFKC", text)
        if self.spellings:
            text = _OPTIONAL.sub("", text).replace("ß", "ss")
        return text, _NOT_KANJI.sub("", text) if _KANA.search(text) else ""


@cache
def character_tables(spellings: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each code point's role, and the code points it is read as in a word and in a spelling."""
    characters = [chr(code) for code in range(0x20000)]
    category = np.array(list(map(unicodedata.category, characters)))
    major = category.astype("U1")
    roles = np.full(len(characters), _SYMBOL, dtype=np.uint8)
    roles[np.isin(major, ["L", "M", "N"])] = _LETTER
    roles[(major == "Z") | np.isin(category, ["Cc", "Cf"])] = _SPACE
    roles[0xFE00:0xFE10] = _SPACE  # variation selectors only style the emoji before them
    for first, last in _UNSPACED_SCRIPTS:
        roles[first : last + 1] = _UNSPACED
    exact = np.arange(len(characters), dtype=np.uint32)
    for code in np.flatnonzero(np.isin(category, ["Lu", "Lt", "Ll"])):
        exact[code] = ord(characters[code].casefold()[0])
    exact[ord("’")] = ord("'")
    digits, folded = np.flatnonzero(category == "Nd"), exact.copy()
    exact[digits] = [ord("0") + unicodedata.digit(characters[code]) for code in digits]
    folded[digits] = ord("0")
    if not spellings:
        return roles, folded, folded
    for first, last in _ACCENTED_SCRIPTS:
        for code in first + np.flatnonzero(major[first : last + 1] == "L"):
            bare = unicodedata.normalize("NFD", chr(folded[code]))[0]
            folded[code] = ord(_WITH_STROKE.get(bare, bare))
    return roles, folded, exact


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
    top = len(roles) - 1
    n = 0
    for text in range(len(ends) - 1):
        stop, end = ends[text], ends[text + 1]
        reading = np.uint64(text % 2 << 32)  # a second reading has terms of its own
        n_tokens = unspaced_run = 0
        last_word = last_pair = _ZERO
        while stop < end:
            start, code = stop, codes[stop]
            stop += 1
            role = roles[min(code, top)]
            if role == _SPACE:
                continue
            word = (np.uint64(folded[code] if code < top else code) + reading) * _PRIME
            spelling = (np.uint64(exact[code] if code < top else code) + reading) * _PRIME
            while role == _LETTER and stop < end and roles[min(codes[stop], top)] == _LETTER:
                word = (word ^ np.uint64(folded[codes[stop]])) * _PRIME
                spelling = (spelling ^ np.uint64(exact[codes[stop]])) * _PRIME
                stop += 1
            hashes[n] = _term(word, WORD, sign)
            n += 1
            if spelling != word and role == _LETTER:
                hashes[n] = _term(spelling, SPELLING, sign)
                n += 1
            if n_tokens < lead_tokens:
                hashes[n] = _term(word, LEAD, sign)
                n += 1

            pair = (_stir(last_word, 31, sign) * _PRIME ^ word) * _PRIME
            if n_tokens:
                hashes[n] = _term(pair, PHRASE, sign)
                n += 1
            unspaced_run = unspaced_run + 1 if role == _UNSPACED else 0
            if unspaced_run >= 2 and n_tokens < 2 * lead_tokens:  # a word is about two characters
                hashes[n] = _term(pair, LEAD, sign)
                n += 1
            if unspaced_run >= 3:
                hashes[n] = _term(
                    (_stir(last_pair, 31, sign) * _PRIME ^ word) * _PRIME, PHRASE, sign
                )
                n += 1
            last_word, last_pair = word, pair

            if role == _LETTER and n_tokens < piece_tokens:
                for first in range(start - 1, stop + 2 - piece_length):
                    piece = _ZERO
                    for at in range(first, first + piece_length):
                        letter = np.uint64(folded[codes[at]]) if start <= at < stop else _BOUNDARY
                        piece = (piece ^ letter) * _PRIME
                    hashes[n] = _term(piece, PIECE, sign)
                    n += 1
            n_tokens += 1
        bounds[text + 1] = n
