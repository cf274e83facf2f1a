"""Is it good? The scores against guessing, and how much could be left to the model."""

from typing import NamedTuple

import numpy as np

from kinlearn.core.scores import label_scores, share_interval
from kinlearn.core.shortlists import same_rows
from kinlearn.data.labels import commonest_answer
from kinlearn.data.taxonomy import Taxonomy
from kinlearn.decisions.classifier import Classifier
from kinlearn.report.scoring import Scored
from kinlearn.report.wording import counted, percent, shorten

PRECISIONS = (0.8, 0.9, 0.95, 0.99)
_CURVE = np.arange(100, 200) / 200
_MOSTLY = 0.75
_WORTH_QUOTING = 0.1  # of the rows: a promise that covers fewer makes a poor headline

_MACRO = "The mean of each {0}'s F1, so that a rare {0} counts as much as a common one."
_ONE_CLASS = {
    "exact_match": ("accuracy", "The share of rows that get the right class."),
    "macro_f1": ("macro-F1", _MACRO.format("class")),
}
_SEVERAL_LABELS = {
    "micro_f1": ("micro-F1", "F1 over all the labels of all the rows together."),
    "macro_f1": ("macro-F1", _MACRO.format("label")),
    "exact_match": ("exact match", "The share of rows that get exactly their labels."),
}


class Score(NamedTuple):
    """One measure of the model, and of always giving the commonest answer."""

    name: str
    meaning: str
    value: float
    guess: float | None


class Promise(NamedTuple):
    """What `min_precision` does on the scored rows."""

    precision: float
    share: float  # of the rows, answered
    answered: int
    right: int
    n_usual: int  # answers that are the one most training rows had, if there is such a one


class Quality(NamedTuple):
    """The answer in sentences, and the figures behind them."""

    sentences: list[str]
    warning: str
    caveat: str
    scores: list[Score]
    promises: list[Promise]  # from low precision to high


def judge(model: Classifier, scored: Scored | None, file: str | None = None) -> Quality:
    """Judge by new rows if there are any, and otherwise by the figures that `train` prints."""
    fresh = scored is not None and not scored.held_out
    own, guessed, n_rows = model.held_out_scores_, model.guess_scores_, model.n_held_out_
    rows = f"{counted(n_rows, 'row') if n_rows else 'rows'}, each while held out from training"
    if scored and fresh:
        guesses = np.broadcast_to(commonest_answer(scored.true), scored.true.shape)
        own, guessed = (label_scores(scored.true, answers) for answers in (scored.chosen, guesses))
        n_rows = len(scored)
        source = f"of {file}" if file else "given to this report"
        rows = f"the {counted(scored.n_offered, 'row')} {source}"
        rows = f"a random {n_rows:,} of {rows}" if n_rows < scored.n_offered else rows
    if not own:
        unknown = "How often it is right is not known, as it keeps no score from held-out rows."
        return Quality([unknown], "", "Give the report labelled rows to find out.", [], [])

    several = model.labels_.multilabel_
    measures = _SEVERAL_LABELS if several else _ONE_CLASS
    scores = [Score(*words, own[key], guessed.get(key)) for key, words in measures.items()]
    low, high = share_interval(round(own["exact_match"] * n_rows), n_rows)
    sentence = f"On {rows}, it {'gets every label right' if several else 'is right'} "
    sentence += f"{percent(own['exact_match'])} of the time"
    if n_rows:
        sentence += f" (allowing for chance, {percent(low, 0)} to {percent(high, 0)})"
    sentence += "."
    if guessed:
        sentence += f" Always giving the commonest answer gets {percent(guessed['exact_match'])}."
    sentences, warning = [sentence], ""
    if scored and several:
        found = label_scores(scored.true, scored.chosen)
        sentences.append(
            f"Label by label, it finds {percent(found['recall'], 0)} of those that apply, and "
            f"{percent(found['precision'], 0)} of those it gives are right."
        )
    if scored and (taxonomy := model.taxonomy_):
        sentences.append(_levels(taxonomy, scored))
    if fresh and low <= guessed["exact_match"] and own["micro_f1"] < guessed["micro_f1"] + 0.1:
        warning = (
            "On these rows, always giving the commonest answer would do about as well, or better."
        )
    elif not fresh and not model.beats_base_rates_:
        warning = "It learned nothing: it is no better than knowing how common each label is."
    promises = keep_promises(model, scored) if scored else []
    sentences.append(_automation(model, promises))
    caveat = (
        "If the model was trained on any of these rows, the figures are too high."
        if fresh
        else "A held-out row is a training row, answered by a copy of the model that had not seen "
        "it. These rows also tuned the model, so new ones may score a little lower. Each measure "
        "is that of the rule tuned for it, which --optimize selects."
    )
    if scored and not fresh and len(scored) < scored.n_offered:
        caveat += f" The rest of this report rests on a random {len(scored):,} of them."
    return Quality(sentences, warning, caveat, scores, promises)


def keep_promises(model: Classifier, scored: Scored) -> list[Promise]:
    """Return, for a range of `min_precision`, the rows that `Classifier.decide` would answer."""
    rules, chosen = model.decision_, scored.chosen[:, : len(model.classes_)]
    record, promises = rules.records_[model.optimize], []
    usual = np.zeros(len(chosen), dtype=bool)
    if record.majority_ is not None:
        usual = same_rows(chosen, record.majority_)
    for precision in _CURVE.tolist():
        answered = ~(record.too_doubtful(chosen, scored.sureness, precision) | scored.strange)
        counts = (int((answered & kind).sum()) for kind in (answered, scored.right, usual))
        promises.append(Promise(precision, float(answered.mean()), *counts))
    return promises


def _levels(known: Taxonomy, scored: Scored) -> str:
    """Say how often an answer lies in the right branch, at each level but the last."""
    taxonomy = Taxonomy.of(list(map(str, scored.names)), known.separator, known.levels)
    shares = taxonomy.agrees(scored.true.argmax(axis=1), scored.chosen.argmax(axis=1)).mean(axis=0)
    levels = zip(taxonomy.levels[:-1], shares, strict=False)
    parts = (f"{percent(share)} down to “{shorten(level, 40)}”" for level, share in levels)
    return f"In your hierarchy, the share of right answers is {', and '.join(parts)}."


def _automation(model: Classifier, promises: list[Promise]) -> str:
    usual = [one for one in promises if one.precision in PRECISIONS[:-1] and one.answered]
    if usual:
        best = max(
            usual, key=lambda one: (one.precision * (one.share >= _WORTH_QUOTING), one.share)
        )
        rest = ", and leaves the rest to a person" * (best.share < 1)
        dull = f", and {percent(best.n_usual / best.answered, 0)} were just the commonest one"
        dull *= best.n_usual > _MOSTLY * best.answered
        return (
            f"Told to be right at least {best.precision:.0%} of the time, it answers "
            f"{percent(best.share, 0)} of the rows by itself{rest}. "
            f"Of those answers, {percent(best.right / best.answered)} were right{dull}."
        )
    reach = model.decision_.records_[model.optimize].best_
    if not promises and reach >= PRECISIONS[0]:
        return (
            f"Its surest answers can be promised to be right {min(int(100 * reach), 99)}% of the "
            "time. Give the report labelled rows to see how many that covers."
        )
    if not model.held_out_scores_:
        return "It keeps no record from held-out rows, so it cannot promise any precision."
    return (
        f"No whole answer can be promised to be right even {PRECISIONS[0]:.0%} of the time, so a "
        "person should check them all."
    )
