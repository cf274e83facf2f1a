"""A generated corpus with thousands of labels, most of them rare."""

from itertools import pairwise, product

import numpy as np

_SYLLABLES = [c + v for c in "bcdfghjklmnprstvwz" for v in "aeiou"]
_VOCABULARY = 60_000
_LABELS_PER_SUBJECT = 40
_OWN_WORDS, _SUBJECT_WORDS = 8, 60
_SHARES = (0.1, 0.2)  # of a text's words: those of its labels, and those of their subjects


def generate(n_rows, n_labels, exclusive=False, seed=0):
    """Return texts of about 60 words, and their lists of label numbers; `exclusive` gives one each.

    Labels and words have Zipf frequencies. A text's labels mostly share a subject. Each label and
    subject has some words of its own, which others use too; the rest of a text is noise.
    """
    rng = np.random.default_rng(seed)
    spellings = np.array(["".join(parts) for parts in product(_SYLLABLES, repeat=3)], dtype=object)
    words = rng.permutation(spellings)[:_VOCABULARY]
    n_subjects = -(-n_labels // _LABELS_PER_SUBJECT)
    own_words = rng.integers(200, _VOCABULARY, (n_labels, _OWN_WORDS))
    subject_words = rng.integers(200, _VOCABULARY, (n_subjects, _SUBJECT_WORDS))

    def zipf(n, size, offset):
        weights = 1 / (offset + np.arange(n))
        return rng.choice(n, size, p=weights / weights.sum())

    counts = np.ones(n_rows, int) if exclusive else 1 + rng.poisson(2.5, n_rows)
    starts, owners = np.r_[0, counts.cumsum()], np.arange(n_rows).repeat(counts)
    labels = zipf(n_labels, len(owners), 10)
    # Label n is in subject n % n_subjects: move most labels into that of their row's first one.
    moved = labels // n_subjects * n_subjects + labels[starts[owners]] % n_subjects
    labels = np.where((rng.random(len(labels)) < 0.7) & (moved < n_labels), moved, labels)

    lengths = rng.lognormal(4, 0.4, n_rows).astype(int) + 1
    rows = np.arange(n_rows).repeat(lengths)
    about = labels[starts[rows] + rng.integers(counts[rows])]
    sources = [
        own_words[about, zipf(_OWN_WORDS, len(rows), 1)],
        subject_words[about % n_subjects, zipf(_SUBJECT_WORDS, len(rows), 2)],
        zipf(_VOCABULARY, len(rows), 2),
    ]
    tokens = words[np.choose(np.searchsorted(np.cumsum(_SHARES), rng.random(len(rows))), sources)]
    texts = [" ".join(own) for own in np.split(tokens, lengths.cumsum()[:-1])]
    return texts, [sorted(set(labels[a:b].tolist())) for a, b in pairwise(starts)]
