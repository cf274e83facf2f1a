"""Format 1's columns, labels and decision rules."""

import re
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from kinlearn.data.labels import LabelCodec
from kinlearn.data.schema import Reading, Schema
from kinlearn.decisions.precision import PrecisionRecord
from kinlearn.decisions.rules import MEASURES, DecisionRules
from kinlearn.features.characters import alphabet
from kinlearn.features.columns import ColumnEncoder
from kinlearn.features.numbers import NumberBlock
from kinlearn.features.terms import TermRules
from kinlearn.features.tfidf import TextVectorizer

Fields = dict[str, Any]

# What a classifier now keeps about its held-out rows, and format 1 did not.
UNVALIDATED = {
    "n_held_out_": 0,
    "guess_scores_": {},
    "held_out_losses_": [],
    "familiarity_": None,
    "levels_": None,
}

_TERM_RULES = [TermRules(12, 4, 60, spellings=False, signed_shifts=kept) for kept in (False, True)]
_PRECISION_CUTS = np.r_[np.arange(0, 0.99, 0.005), 1 - np.geomspace(0.01, 1e-5, 20)]


def upgrade_reading(fields: Fields, schema: Schema) -> Reading:
    """Return the reading that format 1 kept beside the model."""
    points = [name for name in schema.of_kind("number") if re.search("(?i)%|pct|percent", name)]
    return Reading(**fields, percent_points=points)


def vote_rules(n_labels: int, exclusive: bool, threshold: float, always_labelled: bool) -> Any:
    """Return the rules that give a label with more than `threshold` of the vote."""
    return _rules({
        "optimize": "micro_f1",
        "exclusive": exclusive,
        "cutoffs_": {name: np.full(n_labels, np.nextafter(threshold, 1)) for name in MEASURES},
        "sets_": np.zeros((0, n_labels), dtype=bool),
        "bonuses_": np.zeros(1),
        "needs_label_": always_labelled,
        "precisions_": np.zeros(len(_PRECISION_CUTS)),
    })  # fmt: skip


def _rules(fields: Fields) -> DecisionRules:
    ladder = np.stack([_PRECISION_CUTS, fields.pop("precisions_")])
    record = PrecisionRecord.from_state({"majority_": None, "ladders_": [ladder], "floor_": 0.0})
    added = {"targets": None, "records_": dict.fromkeys(MEASURES, record)}
    return DecisionRules.from_state(
        fields | added | dict.fromkeys(("label_weights_", "gains_", "recalls_"))
    )


def _columns(fields: Fields) -> ColumnEncoder:
    names, kinds, medians = fields["names_"], fields["kinds_"], fields["medians_"]
    categories = [name for name, kind in zip(names, kinds, strict=True) if kind == "category"]
    known = dict(zip(categories, fields["categories_"], strict=True))
    medians = medians[: kinds.count("number")]
    endless = np.tile([[-1e140], [1e140]], len(medians))
    numbers = {
        "medians_": medians,
        "flagged_": fields["flagged_"],
        "ranges_": endless,
        "limits_": endless,
    }
    return ColumnEncoder.from_state({
        "text_columns": fields["text_columns"],
        "max_terms": fields["max_terms"],
        "schema_": Schema(names, kinds, fields["named_"], known, Reading()),
        "numbers_": NumberBlock.from_state(numbers),
        "vectorizers_": fields["vectorizers_"],
        "dense_": sum(map(len, known.values())) <= 500,
        "usual_": None,
    })  # fmt: skip


def _vectorizer(fields: Fields) -> TextVectorizer:
    del fields["n_jobs"]
    added = {"rules_": _term_rules(fields["hashes_"]), "length_power_": 0.6}
    return TextVectorizer.from_state(fields | added)


def _term_rules(vocabulary: np.ndarray) -> TermRules:
    """Tell how the saving machine's compiler shifted bits, by whose hashes the vocabulary holds."""
    for words in _short_words() if len(vocabulary) else ():
        hashes = [
            rules.find([" ".join(words[at : at + 50]) for at in range(0, len(words), 50)]).hashes
            for rules in _TERM_RULES
        ]
        differ = hashes[0] != hashes[1]
        hits = [np.isin(own[differ], vocabulary).sum() for own in hashes]
        if any(hits):
            return _TERM_RULES[int(np.argmax(hits))]
    return _TERM_RULES[0]


def _short_words() -> Iterator[list[str]]:
    """Yield ever larger guesses at the terms of a text in any language."""
    yield ["the", "of", "to", "and", "in", "is", *"a.,0のに的ив"]
    yield [chr(code) for code in range(33, 0xD800)]
    folded = alphabet(False).folded  # the words above have filled it
    for start in range(0, 0x1400, 128):  # the starts of words, one alphabet at a time
        letters = [chr(c) for c in np.unique(folded[start : start + 128]) if chr(c).isalpha()]
        yield list(map("".join, product(letters[:64], repeat=3)))


UPGRADES = {
    "ColumnEncoder": _columns,
    "TextVectorizer": _vectorizer,
    "LabelCodec": lambda fields: LabelCodec.from_state(
        fields | {"columns_": None, "separator_": None}
    ),
    "DecisionRules": _rules,
}
