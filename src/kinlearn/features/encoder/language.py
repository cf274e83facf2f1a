"""Which pretrained encoder suits some texts, judged before anything is downloaded."""

import re
from collections import Counter
from collections.abc import Sequence

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from kinlearn.features.encoder.source import ENGLISH, MULTILINGUAL, WINDOW

# The commonest words of other languages in Latin script, less those that are also English.
_OTHER_WORDS = frozenset(
    """
    der das und ist nicht ich ein eine mit von zu auf mein meine wie kann bitte wir sie wird
    le les des et est une je pas que qui pour dans vous mon sur avec du au ne il ce
    el los las y en es una por para con mi del se la su al lo pero muy como
    di che non per sono della mio ho gli anche posso uma em um meu minha os da dos foi
    het een van ik niet mijn dat voor zijn op kan och att det jag inte som har og jeg ikke er til
    nie na jest jak czy mam jsem ako ja ei että olen az egy nem hogy sunt nu cu pe
    bir ve bu ile yang dan saya tidak ini untuk dengan ang ng mga ko sa ako kwa ya wa ni
    """.split()  # noqa: SIM905
)
_WORD = re.compile(r"[^\W\d_]+")
_NOT_LATIN = re.compile(r"[^\x00-\u024f\u1e00-\u1eff]")
_VOWELS = re.compile("[aeiouy]")
_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 2000, 400


def suitable_encoder(texts: Sequence[str]) -> str | None:
    """Return the encoder for the texts' language; None for codes and made-up words."""
    sample = " ".join(text[:_SAMPLE_CHARACTERS] for text in _some(texts))
    counts = Counter(_WORD.findall(sample.lower()))
    letters = "".join(counts.elements())
    if len(letters) <= 0.3 * len("".join(sample.split())):
        return None
    if len(_NOT_LATIN.findall(letters)) > 0.05 * len(letters):
        return MULTILINGUAL
    english = other = wordlike = 0.0
    n_words = counts.total()
    for word, count in counts.items():
        share = count / n_words
        english += share * (word in ENGLISH_STOP_WORDS and len(word) > 1)
        other += share * (word in _OTHER_WORDS or not word.isascii())
        wordlike += share * bool(_VOWELS.search(word))
    if other > max(0.04, english / 5):
        return MULTILINGUAL
    # Titles and queries have few function words, but real words come in many lengths.
    lengths = Counter(len(word) for word in counts)
    varied = sum(count > 0.04 * len(counts) for count in lengths.values()) >= 6
    return ENGLISH if english > 0.1 or (varied and wordlike > 0.6 and len(counts) > 100) else None


def estimate_tokens(texts: Sequence[str]) -> int:
    """Return about how many tokens an encoder would read."""
    sample = _some(texts)
    # In every script a token is four to five bytes of UTF-8.
    sizes = [len(text[: 5 * WINDOW].encode(errors="replace")) / 4.4 + 2 for text in sample]
    return round(sum(min(size, WINDOW) for size in sizes) * len(texts) / len(sample))


def _some(texts: Sequence[str]) -> Sequence[str]:
    return texts[:: 1 + len(texts) // _SAMPLE_TEXTS]
