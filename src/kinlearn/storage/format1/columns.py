"""Format 1's columns, labels and decision rules."""

from typing import Any

from kinlearn.data.labels import LabelCodec
from kinlearn.decisions.rules import DecisionRules
from kinlearn.features.columns import ColumnEncoder
from kinlearn.features.tfidf import TextVectorizer

Fields = dict[str, Any]

# What a classifier now keeps about its held-out rows, and format 1 did not.
UNVALIDATED = {"n_held_out_": 0, "guess_scores_": {}}


def _without_jobs(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if name != "n_jobs"}


def vote_rules(n_labels: int, exclusive: bool, threshold: float, always_labelled: bool) -> Any:
    """Return the rules that give a label with more than `threshold` of the vote."""
    return DecisionRules(exclusive=exclusive).cut_above(threshold, n_labels, always_labelled)


UPGRADES = {
    "ColumnEncoder": lambda fields: ColumnEncoder.from_state(_without_jobs(fields)),
    "TextVectorizer": lambda fields: TextVectorizer.from_state(_without_jobs(fields)),
    "LabelCodec": LabelCodec.from_state,
    "DecisionRules": lambda fields: DecisionRules.from_state(fields | {"label_weights_": None}),
}
