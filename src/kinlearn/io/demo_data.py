"""A generated corpus with planted groups of labels, for the demo, tests and benchmarks."""

from typing import NamedTuple

import numpy as np

SUBJECTS = {
    "farming": ["wheat", "rice", "cattle", "coffee"],
    "energy": ["oil", "gas", "solar", "nuclear"],
    "finance": ["banks", "bonds", "currency", "shares"],
    "sport": ["football", "tennis", "cycling", "sumo"],
}
_SYLLABLES = np.array([consonant + vowel for consonant in "bdfghklmnprstvz" for vowel in "aeiou"])
_COMMON_WORDS, _GROUP_WORDS, _LABEL_WORDS = 30_000, 150, 60


class Corpus(NamedTuple):
    """Generated texts, their labels, and the groups that were planted among the labels."""

    texts: list[str]
    labels: list[list[str]]
    groups: list[list[str]]


def generate_corpus(
    n_documents: int = 3000, n_labels: int = 16, n_words: int = 40, seed: int = 0
) -> Corpus:
    """Generate documents of made-up words, `n_words` long on average.

    Labels come in groups of four, and some are much commoner than others. A document has one to
    three labels, mostly of one group. Each word is common to all documents, or belongs to the
    group of one of its labels, or to that label; a few belong to a wrong label, as noise.
    """
    rng = np.random.default_rng(seed)
    names = [name for group in SUBJECTS.values() for name in group]
    names = (names + [f"topic{number}" for number in range(len(names), n_labels)])[:n_labels]
    popularity = rng.permutation(1 / (np.arange(n_labels) + 4.0))
    first = rng.choice(n_labels, size=n_documents, p=popularity / popularity.sum())
    sibling = np.minimum(first // 4 * 4 + rng.integers(4, size=n_documents), n_labels - 1)
    stranger = rng.integers(n_labels, size=n_documents)
    extra = rng.random((2, n_documents)) < [[0.6], [0.1]]
    chosen = np.c_[first, np.where(extra, [sibling, stranger], first).T]

    group_start = _COMMON_WORDS + n_labels * _LABEL_WORDS
    vocabulary = _made_up_words(group_start + (n_labels // 4 + 1) * _GROUP_WORDS, rng)
    vocabulary[_COMMON_WORDS:group_start:_LABEL_WORDS] = names
    # A text's telling words grow more slowly than its length, or long texts would be trivial.
    telling = min(1.0, (40 / n_words) ** 0.75)
    texts = []
    for own, length in zip(chosen, 1 + rng.poisson(n_words - 1, n_documents), strict=True):
        source, rank = rng.random((2, length))
        source /= telling
        label = np.where(
            source < 0.03, rng.integers(n_labels, size=length), rng.choice(own, length)
        )
        # Raising a size to a uniform power gives ranks that follow Zipf's law.
        words = np.select(
            [source < 0.2, source < 0.35],
            [
                _COMMON_WORDS + label * _LABEL_WORDS + _LABEL_WORDS**rank,
                group_start + label // 4 * _GROUP_WORDS + _GROUP_WORDS**rank,
            ],
            _COMMON_WORDS**rank,
        )
        texts.append(" ".join(vocabulary[words.astype(int) - 1]))
    labels = [sorted({names[label] for label in own}) for own in chosen.tolist()]
    return Corpus(texts, labels, [names[start : start + 4] for start in range(0, n_labels, 4)])


def _made_up_words(count: int, rng: np.random.Generator) -> np.ndarray:
    numbers = rng.choice(len(_SYLLABLES) ** 3, size=count, replace=False)
    syllables = _SYLLABLES[np.array(np.unravel_index(numbers, (len(_SYLLABLES),) * 3)).T]
    return np.array(["".join(parts) for parts in syllables.tolist()], dtype=object)
