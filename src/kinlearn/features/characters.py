"""How each character is read. The tables fill as characters turn up; all would take seconds."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np

UNSEEN, SPACE, LETTER, SYMBOL, UNSPACED = range(5)
TANGLED = 8  # added to a role if the normal form is no single character, or depends on the last one
KANA, KANJI = (0x3041, 0x30FF), (0x4E00, 0x9FFF)

_LATER_PLANES = 0x1FFFF  # mostly Chinese characters
_UNSPACED_SCRIPTS = [
    (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x3007),  # ideographic marks
    (0x3040, 0x30FF),  # kana
    (0x3400, 0x9FFF),  # Chinese characters
    (0xAC00, 0xD7AF),  # Hangul: spaced, but particles join the word
    (_LATER_PLANES, 0x10FFFF),
]
_ACCENTED_SCRIPTS = [(0x00C0, 0x06FF), (0x1E00, 0x1FFF)]  # Latin, Greek, Cyrillic, Hebrew, Arabic
_VARIATION_SELECTORS = (0xFE00, 0xFE0F)  # they only style the emoji before them
# The vowels and last consonants of Hangul syllables, and whatever newer scripts may bring.
_JOINING_LETTERS = [(0x1160, 0x11FF), (0x10000, _LATER_PLANES)]
_WITH_STROKE = dict(zip("øłđħıґ", "oldhiг", strict=True))  # Unicode does not take these apart
# Stress marks, Hebrew and Arabic vowels, Arabic's stretching, and invisible hints at line breaks.
_OPTIONAL = re.compile(
    "[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640"
    "\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e4\u06e7\u06e8\u06ea-\u06ed\u200d\u2060]"
)


class Alphabet:
    """By code point: its role, and what it is read as in a word and in an exact spelling.

    Each stands for its normal form, so only a text with a tangled one has to be normalised.
    """

    def __init__(self, spellings: bool) -> None:
        self.spellings = spellings
        self.roles = np.zeros(0x110000, dtype=np.uint8)
        self.folded, self.exact = np.zeros((2, 0x110000), dtype=np.uint32)

    def read(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the code points of the texts, and where each text starts and the last one ends."""
        codes, ends, roles = self._encode(texts)
        if roles.max(initial=0) >= TANGLED:
            texts = list(texts)
            for at in np.unique(ends.searchsorted(np.flatnonzero(roles >= TANGLED), "right") - 1):
                texts[at] = self.normalise(texts[at])
            codes, ends, _ = self._encode(texts)
        return codes, ends

    def normalise(self, text: str) -> str:
        """Return a text without the differences of width, composition and optional marks."""
        text = unicodedata.normalize("NFKC", text)
        return _OPTIONAL.sub("", text).replace("ß", "ss") if self.spellings else text

    def _encode(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), dtype=np.uint32)
        if not (roles := self.roles.take(codes)).all():
            for code in np.unique(codes[roles == UNSEEN]).tolist():
                self._learn(code)
            roles = self.roles.take(codes)
        return codes, np.cumsum([0, *map(len, texts)]), roles

    def _learn(self, code: int) -> None:
        normal = self.normalise(chr(code))
        tangled = len(normal) != 1 or _joins(unicodedata.normalize("NFKD", chr(code))[0])
        character = chr(code) if tangled else normal
        folded, exact = map(ord, _fold(character, self.spellings))
        self.folded[code], self.exact[code] = folded, exact if self.spellings else folded
        self.roles[code] = _role(character) + TANGLED * tangled  # last, as other threads read it


alphabet = cache(Alphabet)


def _role(character: str) -> int:
    category = unicodedata.category(character)
    if _among(character, _UNSPACED_SCRIPTS):
        return UNSPACED
    if category[0] == "Z" or category in ("Cc", "Cf") or _among(character, [_VARIATION_SELECTORS]):
        return SPACE
    return LETTER if category[0] in "LMN" else SYMBOL


def _fold(character: str, drop_accents: bool) -> tuple[str, str]:
    category = unicodedata.category(character)
    if category == "Nd":
        return "0", str(unicodedata.digit(character))
    exact = character.casefold()[0] if category in ("Lu", "Lt", "Ll") else character
    exact = exact.replace("’", "'")
    if drop_accents and category[0] == "L" and _among(character, _ACCENTED_SCRIPTS):
        bare = unicodedata.normalize("NFD", exact)[0]
        return _WITH_STROKE.get(bare, bare), exact
    return exact, exact


def _joins(character: str) -> bool:
    """Whether Unicode may compose or swap it with the character before."""
    major = unicodedata.category(character)[0]
    return major == "M" or (major == "L" and _among(character, _JOINING_LETTERS))


def _among(character: str, ranges: Sequence[tuple[int, int]]) -> bool:
    return any(first <= ord(character) <= last for first, last in ranges)
