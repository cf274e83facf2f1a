"""Whether a pretrained encoder repays its time on some text, and the learners that it brings."""

import re
from dataclasses import dataclass
from os import PathLike, fspath
from typing import TYPE_CHECKING

import numpy as np

from kinlearn.core.errors import InputError, require_torch
from kinlearn.features.encoder.language import estimate_tokens, suitable_encoder
from kinlearn.features.encoder.sentences import Reading, join_columns
from kinlearn.features.encoder.source import (
    ENGLISH,
    LARGE_ENGLISH,
    Source,
    find_source,
)
from kinlearn.multilabel.learners.effort import (
    AUTO_TOKENS,
    LARGE_ENCODER_TOKENS,
    TuningPlan,
    plan_tuning,
)
from kinlearn.multilabel.learners.linear import EvenModels
from kinlearn.multilabel.learners.protocol import Learner
from kinlearn.multilabel.learners.tuned import TunedTop
from kinlearn.multilabel.learners.vectors import follows_labels
from kinlearn.multilabel.rows import TrainingRows

if TYPE_CHECKING:
    from kinlearn.features.encoder.pretrained import Pretrained

_ENOUGH_HELD_OUT = 900  # rows with blended logits, for decisions to rest on them alone
_MUCH_TEXT = (
    "With this much text, the model learned from words alone. `--effort best` adds a pretrained "
    "encoder: it takes minutes, and may add 2 to 3 points of F1 on short texts."
)
_FEW_TEXTS = 3000
_NAME_SIGNAL = 1.5  # standard errors by which texts must lean to their labels' names
_NAME_BREAKS = re.compile(r"[_#/|:>.-]+|(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True)
class Meanings:
    """The training rows and their labels' names, as a pretrained encoder reads them."""

    pretrained: "Pretrained"
    rows: Reading
    names: Reading  # zeros and no states for a name that says nothing
    plan: TuningPlan | None

    def tune(
        self, examples: TrainingRows, rows: np.ndarray, logits: np.ndarray, device: str, seed: int
    ) -> tuple[TunedTop | None, np.ndarray, np.ndarray]:
        """Tune the top layers, to be blended with a network that gave held-out `rows` `logits`.

        Returns the tuned layers if they help, and the held-out rows and logits that now stand. A
        row that the layers never held out keeps the network's own logits.
        """
        from kinlearn.multilabel.learners.tuning import tune_top

        if self.plan is None:
            return None, rows, logits
        tuned = tune_top(
            self.pretrained, examples, self.rows.states, self.names, self.plan, device, seed
        )
        shared, here, there = np.intersect1d(rows, tuned.rows, return_indices=True)
        pair, weights = (logits[here], tuned.logits[there]), examples.weights[shared]
        top = TunedTop(tuned.graph).fit_blend(
            *pair, examples.Y[shared], weights * (not examples.scant), examples.exclusive
        )
        if not top.blend_[1]:
            return None, rows, logits
        if len(shared) >= _ENOUGH_HELD_OUT:
            return top, shared, top.blend(*pair)
        logits = logits.copy()
        logits[here] = top.blend(*pair)
        return top, rows, logits


def term_learners(examples: TrainingRows) -> list[Learner]:
    """Return the learners that join the linear models on the terms of a text."""
    return [EvenModels()] if examples.source.texts and len(examples.Y) <= _FEW_TEXTS else []


def choose_source(
    texts: list[list[str]], effort: str, encoder: str | PathLike[str]
) -> tuple[Source | None, list[str]]:
    """Return the encoder for some text columns, if any, and what a user should know of that."""
    if effort == "fast" or not texts:
        return None, []
    if encoder != "auto" or effort == "best":
        require_torch("Training with a pretrained encoder")
    if encoder != "auto":
        return find_source(fspath(encoder)), []
    joined = join_columns(texts)
    if not (name := suitable_encoder(joined)):
        return None, []
    n_tokens = estimate_tokens(joined)
    if effort == "auto" and n_tokens > AUTO_TOKENS[name]:
        return None, [_MUCH_TEXT]
    notes = []
    if effort == "best" and name == ENGLISH and n_tokens <= LARGE_ENCODER_TOKENS:
        try:
            return find_source(LARGE_ENGLISH), []
        except InputError as error:
            notes.append(str(error))
    try:
        require_torch("Training with a pretrained encoder")
        return find_source(name), [f"{note} A smaller one took its place." for note in notes]
    except InputError as error:
        return None, [f"{error} The model learned from words alone, which needs more examples."]


def read_meanings(source: Source, examples: TrainingRows, effort: str) -> Meanings:
    """Pass the rows and the labels' names through the encoder, once."""
    from kinlearn.features.encoder.pretrained import load_pretrained  # imports transformers

    pretrained = load_pretrained(source)
    encoder, texts = pretrained.encoder, join_columns(examples.source.texts)
    lengths = np.array([len(tokens) for tokens in encoder.tokenise(texts)])
    plan = plan_tuning(effort, examples, lengths, pretrained.top_size, pretrained.sample.shape[2])
    rows = encoder.read(texts, plan.rows.tolist() if plan else (), "Reading the texts")

    spelled = [_NAME_BREAKS.sub(" ", str(name)) for name in examples.source.labels.classes_]
    worded = np.array([bool(re.search(r"[^\W\d]{2}|[^\x00-\x7f]", name)) for name in spelled])
    names = encoder.read(spelled, np.flatnonzero(worded).tolist())
    names.vectors[~worded] = 0
    if not follows_labels(rows.vectors @ names.vectors.T, examples.Y, _NAME_SIGNAL):
        names = Reading(np.zeros_like(names.vectors), {})
    return Meanings(pretrained, rows, names, plan)
