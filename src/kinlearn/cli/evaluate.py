"""``kinlearn evaluate``."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from kinlearn.cli.console import as_table, say, show
from kinlearn.cli.options import Data, DecisionFlags, FileFlags, Json, Labels, ModelFile, flag
from kinlearn.core.errors import quote_some

if TYPE_CHECKING:
    from kinlearn.io.dataset import Dataset


def evaluate(
    model: ModelFile,
    data: Data,
    decision: DecisionFlags,
    file: FileFlags,
    label: Labels = None,
    per_label: Annotated[bool, flag("Score each label too.", None, "--per-label")] = False,
    as_json: Json = False,
) -> None:
    """Score a model on labelled rows."""
    from kinlearn.cli.loading import decision_settings, load_model, read_test_data

    fitted, reading = load_model(model, "predict_matrix")
    settings = decision_settings(fitted, decision)
    scores, by_label, unseen = _score(
        fitted, read_test_data(data, fitted, reading, file, label), settings
    )
    if unseen:
        say(f"The model never saw these labels, so they count as missed: {quote_some(unseen)}.")
    if as_json:
        details = {"per_label": by_label} if per_label else {}
        print(json.dumps(scores | {"unseen_labels": unseen} | details, indent=2), flush=True)
        return
    show(as_table([[name, _spell(value)] for name, value in scores.items()]))
    if per_label:
        rows = [[name, *map(_spell, row.values())] for name, row in by_label.items()]
        show("\n" + as_table([["label", "support", "precision", "recall", "f1"], *rows]))


def _score(
    model: Any, data: "Dataset", settings: dict[str, Any]
) -> tuple[dict[str, float], dict[str, dict[str, float]], list[str]]:
    """Return the overall scores, each label's (commonest first), and the unseen labels."""
    import numpy as np

    from kinlearn.core.scores import label_scores, per_label_scores

    predicted, probabilities = model.predict_matrix(data.X, **settings)
    true, unseen = model.labels_.align(data.y)
    scores = {"rows": len(true), **label_scores(true, predicted)}
    columns = per_label_scores(true, np.pad(predicted, ((0, 0), (0, len(unseen)))))
    if not model.labels_.multilabel_ and (predicted.sum(axis=1) == 1).all():
        scores["accuracy"] = scores["exact_match"]
        scores["balanced_accuracy"] = float(columns["recall"][columns["support"] > 0].mean())
    if hasattr(model, "recall_at_k"):
        scores |= {f"recall_at_{k}": v for k, v in model.recall_at_k(data.X, data.y).items()}
    if "min_precision" in settings:
        review = model.decision_.needs_review(
            probabilities, settings["min_precision"], settings.get("optimize")
        )
        scores["review_share"] = float(review.mean())
    names = [str(name) for name in (*model.classes_, *unseen)]
    by_label = {
        names[place]: {key: values[place].item() for key, values in columns.items()}
        for place in np.argsort(-columns["support"], kind="stable")
    }
    return scores, by_label, list(map(str, unseen))


def _spell(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.4f}"
