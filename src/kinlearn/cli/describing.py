"""Saying what was read, and how good the model is."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from kinlearn.cli.console import count, say
from kinlearn.cli.options import ColumnFlags, FileFlags
from kinlearn.core.errors import quote_some

if TYPE_CHECKING:
    from kinlearn.decisions.classifier import Classifier
    from kinlearn.io.dataset import Dataset
    from kinlearn.storage.model_file import Model

_KIND_NOUNS = {
    "text": ("text", None),
    "number": ("number", None),
    "date": ("date", None),
    "category": ("category", "categories"),
}


def read_training_data(
    paths: list[str], columns: ColumnFlags, file: FileFlags, labelled: bool = True
) -> "Dataset":
    """Read files to learn from, and describe them."""
    from kinlearn.io.dataset import read_dataset

    data = read_dataset(paths, **columns.settings(), labelled=labelled, **asdict(file))
    say_read(len(data.rows), data.name, data.found)
    if data.y is not None:
        say(f"  Labels: {_describe_labels(data)}.")
    say(f"  Features: {_describe_features(data)}.")
    say_notes(data.notes)
    return data


def say_read(n_rows: int, name: str, found: dict[str, str]) -> None:
    """Say how many rows a file has, and how it was read."""
    details = (
        f"{key} {value!r}"
        for key, value in found.items()
        if key != "format" and (key, value) != ("separator", ",")
    )
    say(f"Read {count(n_rows, 'row')} from {name} ({', '.join([found['format'], *details])}).")


def say_notes(notes: list[str]) -> None:
    """Say each note on a line of its own."""
    for note in notes:
        say(f"  {note}")


def describe_model(model: "Model") -> list[str]:
    """Return what kind of model was learned."""
    from kinlearn.metric.auto import AutoMetric
    from kinlearn.metric.knn import MetricKNN
    from kinlearn.metric.mmc import MMC
    from kinlearn.multilabel.classifier import BranchedClassifier

    if isinstance(model, BranchedClassifier):
        counts = ", ".join(map(str, model.label_tree_.branch_counts))
        encoder = [f"Read the text with {model.encoder_.name}."] if model.encoder_ else []
        return [*encoder, *model.notes_, f"Branches per layer: {counts}."]
    metric: Any = model.metric_ if isinstance(model, MetricKNN) else model
    sentence = f"Learned a distance in {count(len(metric.components_), 'dimension')}"
    if isinstance(metric, AutoMetric):
        sentence += f" ({metric.chosen_})"
    if isinstance(model, MetricKNN):
        sentence += f"; {count(model.n_neighbors_, 'neighbour')} per vote"
    elif isinstance(model, MMC):
        sentence += " from {similar:,} similar and {dissimilar:,} dissimilar pairs".format(
            **model.n_pairs_
        )
    return [f"{sentence}."]


def held_out_sentences(model: "Classifier", by_time: bool) -> list[str]:
    """Return how the model did on rows that it did not learn from, against guessing."""
    if not model.n_held_out_:
        return ["There were too few rows to hold any out, so the model's quality is unknown."]
    rows = f"{model.n_held_out_:,} {'latest' if by_time else 'held-out'} rows"
    names = {"micro_f1": "micro-F1", "macro_f1": "macro-F1", "exact_match": "exact match"}
    if not model.labels_.multilabel_:
        names = {"exact_match": "accuracy", "macro_f1": "macro-F1"}
    ours, guessed = (
        ", ".join(f"{name} {scores[measure]:.3f}" for measure, name in names.items())
        for scores in (model.held_out_scores_, model.guess_scores_)
    )
    sentences = [f"On {rows}: {ours}.", f"Always giving the commonest answer: {guessed}."]
    if not model.beats_base_rates_:
        sentences.append(
            "The model learned nothing: on those rows it is no better than knowing how common "
            "each label is. Check --label, and whether the columns can tell the labels at all."
        )
    return sentences


def _describe_labels(data: "Dataset") -> str:
    y: Any = data.y
    columns = quote_some(data.reading.labels, 3)
    if isinstance(y, list):
        names = Counter(name for row in y for name in row)
        separator = data.reading.label_separator
        split = f", split at {separator!r}" if separator else ""
        return f"{len(names):,} in {columns}{split}, {names.total() / len(y):.2f} per row"
    if y.ndim == 1:
        return f"one of {count(len(set(y.tolist())), 'class', 'classes')} per row, in {columns}"
    if y.dtypes.iloc[0].kind == "O":
        return f"one class per row in each of {columns}"
    return f"{y.shape[1]:,} yes-or-no columns ({columns}), {y.sum(axis=1).mean():.2f} per row"


def _describe_features(data: "Dataset") -> str:
    parts = []
    for kind, nouns in _KIND_NOUNS.items():
        if names := [name for name in data.kinds if data.kinds[name] == kind]:
            parts.append(
                f"{count(len(names), *nouns)} ({quote_some(names, 3 if kind == 'number' else 8)})"
            )
    return "; ".join(parts) or count(data.X.shape[1], "number")
