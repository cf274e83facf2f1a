"""All that a report says, as plain values: the first of summary, figures and HTML."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from kinlearn.core.errors import InputError
from kinlearn.data.schema import Rows
from kinlearn.decisions.classifier import Classifier
from kinlearn.io.dataset import Dataset
from kinlearn.metric.knn import MetricKNN
from kinlearn.metric.linear import LinearMetric
from kinlearn.metric.mmc import MMC
from kinlearn.multilabel.classifier import BranchedClassifier
from kinlearn.report import growth, labels
from kinlearn.report.distance import against_plain, metric_of
from kinlearn.report.examples import Card, Quoter, Suspects, find_suspects, label_examples
from kinlearn.report.quality import Quality, judge
from kinlearn.report.scoring import Scored, score_rows
from kinlearn.report.wording import counted, shorten
from kinlearn.storage.model_file import Model

_NAME_CELLS = 160


@dataclass
class Sample:
    """The rows given to a report."""

    rows: Rows
    y: Any
    held_out: bool  # the model has just been fitted on them
    where: Callable[[int], str]  # how to find a row, from its position
    file: str | None = None
    groups: Any = None
    times: Any = None


@dataclass
class Summary:
    """What is known of a model. Labels are positions in `names`."""

    title: str
    sentences: list[str]  # what was learned, and how good it is
    facts: dict[str, str]
    names: list[str] = field(default_factory=list)
    one_class: bool = False  # each row has exactly one
    quality: Quality | None = None
    scored: Scored | None = None
    lines: dict[int, dict[str, Any]] = field(default_factory=dict)
    cards: dict[int, Card] = field(default_factory=dict)  # by scored row, for the lines
    confusions: list[tuple[labels.Confusion, list[Card]]] = field(default_factory=list)
    suspects: Suspects | None = None
    doubling: growth.Doubling | None = None
    kin: labels.Kin | None = None
    bands: list[growth.Band] = field(default_factory=list)


def read_sample(
    model: Model, X: Any, y: Any, row_names: Sequence[Any] | None, held_out: bool
) -> Sample | None:
    """Return the rows, each named as its owner would look it up."""
    if X is None:
        return None
    data = X if isinstance(X, Dataset) else None
    rows = model.columns_.read(data.X if data else X)
    names = None if row_names is None else list(row_names)
    if names is not None and len(names) != len(rows):
        raise InputError(f"X has {len(rows)} rows, but row_names has {len(names)}.")

    def where(place: int) -> str:
        if names is not None:
            return f"row {shorten(names[place], 60)}"
        if data:
            own = f"id {shorten(data.ids[place], 60)}, " if data.ids and data.ids[place] else ""
            return own + shorten(data.where(place), 200)
        if rows.index is not None:
            return f"index {shorten(rows.index[place], 60)}"
        return f"row {place + 1}"

    if not data:
        return Sample(rows, y, held_out, where)
    file = shorten(" + ".join(PurePath(name).name for name in data.name.split(" + ")), 120)
    return Sample(rows, data.y if y is None else y, held_out, where, file, data.groups, data.times)


def summarise(model: Model, sample: Sample | None = None, examples: bool = True) -> Summary:
    """Work out a report. Without `examples`, nothing in it comes from any one row."""
    trained_on = sample.file if sample and sample.held_out else None
    file = shorten(model.columns_.schema_.reading.file or trained_on or "", 120)
    summary = Summary(_title(model, file), [_what_was_learned(model, file)], model_facts(model))
    if isinstance(model, Classifier):
        if sample and sample.y is not None:
            summary.scored = score_rows(model, sample.rows, sample.y, sample.held_out)
        names = summary.scored.names if summary.scored else model.classes_.tolist()
        summary.names = [shorten(name, _NAME_CELLS) for name in names]
        summary.one_class = not model.labels_.multilabel_
        summary.quality = judge(model, summary.scored, sample.file if sample else None)
        summary.sentences += summary.quality.sentences
        summary.lines = labels.label_lines(model, summary.names, summary.scored, examples)
        if sample and summary.scored:
            _add_mistakes(summary, model, sample, summary.scored, examples)
    if isinstance(model, BranchedClassifier):
        summary.kin = labels.kin(model)
    if isinstance(model, MetricKNN | LinearMetric):
        given = (sample.rows, sample.y, sample.held_out) if sample else (None, None, False)
        summary.sentences.insert(2, against_plain(model, *given))
    return summary


def model_facts(model: Model) -> dict[str, str]:
    """Return the few figures that describe a fitted model, each under its caption."""
    facts = {}
    if isinstance(model, Classifier):
        facts["labels" if model.labels_.multilabel_ else "classes"] = f"{len(model.classes_):,}"
        facts["training rows"] = f"{_n_training_rows(model):,}"
    if isinstance(model, BranchedClassifier):
        counts = ", ".join(map(str, model.label_tree_.branch_counts))
        return facts | {"branches in each layer": counts}
    if isinstance(model, MetricKNN):
        facts["neighbours in a vote"] = str(model.n_neighbors_)
    assert isinstance(model, MetricKNN | LinearMetric)
    dimensions = len(metric_of(model).components_)
    return facts | {"columns": f"{model.n_features_in_:,}", "dimensions": f"{dimensions:,}"}


def _add_mistakes(
    summary: Summary, model: Classifier, sample: Sample, scored: Scored, examples: bool
) -> None:
    quoter = Quoter(model, sample.rows, sample.where) if examples else None
    for pair in labels.worst_confusions(scored):
        rows = pair.rows[: 2 if summary.one_class else 1].tolist()  # whole answers take more room
        cards = [quoter.scored(scored, row, pair.given) for row in rows] if quoter else []
        summary.confusions.append((pair, cards))
    if quoter:
        for label, found in label_examples(scored, summary.lines).items():
            summary.lines[label] |= found
            for row in {row for rows in found.values() for row in rows} - summary.cards.keys():
                summary.cards[row] = quoter.scored(scored, row)
    summary.suspects = find_suspects(model, sample.rows, sample.y, scored, quoter)
    summary.bands = growth.f1_by_examples(labels.training_counts(model, len(scored.names)), scored)
    if sample.held_out:
        summary.doubling = growth.last_doubling(
            model, sample.rows, sample.y, sample.groups, sample.times
        )


def _n_training_rows(model: Classifier) -> int:
    assert isinstance(model, BranchedClassifier | MetricKNN)
    return len(model.kept_rows_) if isinstance(model, MetricKNN) else model.n_rows_


def _labels(model: Classifier) -> str:
    return counted(len(model.classes_), "label" if model.labels_.multilabel_ else "class")


def _title(model: Model, file: str) -> str:
    what = f"A model of {_labels(model)}" if isinstance(model, Classifier) else "A distance"
    if file:
        return f"{what}, learned from {file}"
    return what if isinstance(model, Classifier) else "A learned distance"


def _what_was_learned(model: Model, file: str) -> str:
    schema = model.columns_.schema_
    columns = counted(len(schema.names), "column")
    if schema.kinds == ["text"]:
        columns = "a text"
    elif schema.named and len(schema.names) <= 3:
        columns = " and ".join(f"“{shorten(name, 40)}”" for name in schema.names)
    source = f" of {file}" if file else ""
    if isinstance(model, Classifier):
        rows = counted(_n_training_rows(model), "row")
        answer = f"{'any' if model.labels_.multilabel_ else 'one'} of {_labels(model)}"
        how = ", by the vote of the most similar rows" * isinstance(model, MetricKNN)
        return f"From {rows}{source}, it learned to read {columns} and give {answer}{how}."
    evidence = f"the labelled rows{source}"
    if isinstance(model, MMC) and model.n_pairs_:
        pairs = "{similar:,} similar and {dissimilar:,} dissimilar pairs".format(**model.n_pairs_)
        evidence = f"{pairs} of rows{source}"
    elif isinstance(model, MMC):  # a format 1 file does not say whether it had pairs
        evidence = f"examples{source}"
    return f"From {evidence}, it learned to read {columns} and tell how alike two rows are."
