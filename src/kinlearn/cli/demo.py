"""``kinlearn demo``."""

from pathlib import Path

import kinlearn
from kinlearn.cli.compare import comparison_table
from kinlearn.cli.console import as_table, progress_bars, say, show
from kinlearn.cli.options import Seed
from kinlearn.cli.report import NoExamples, ReportFile, write_report
from kinlearn.core.writing import check_output

_TRAINING_TEXTS, _TEST_TEXTS = 2000, 1000


def demo(report: ReportFile = None, no_examples: NoExamples = False, seed: Seed = 0) -> None:
    """Try both jobs on built-in data; nothing is downloaded."""
    if report:
        check_output(report)
    say("The first run is the slowest: it compiles the inner loops.")
    _related_labels(report, not no_examples, seed)
    _related_rows(seed)
    show("\nNext, on your own data: kinlearn train DATA -o model.kin --report report.html")


def _related_labels(report: Path | None, examples: bool, seed: int) -> None:
    import pandas as pd

    from kinlearn.core.scores import label_scores
    from kinlearn.io.demo_data import SUBJECTS, generate_corpus
    from kinlearn.jobs.baselines import run_baseline

    show(f"\n1. Related labels: {_TRAINING_TEXTS:,} generated documents of made-up words.")
    show(f"Their labels hide the subjects {', '.join(SUBJECTS)}. The tree that kinlearn finds:\n")
    corpus = generate_corpus(_TRAINING_TEXTS + _TEST_TEXTS, seed=seed)
    X, old, new = (
        pd.DataFrame({"text": corpus.texts}),
        slice(-_TEST_TEXTS),
        slice(-_TEST_TEXTS, None),
    )
    with progress_bars():
        model = kinlearn.TextClassifier(effort="fast", random_state=seed).fit(
            X[old], corpus.labels[old]
        )
    show(f"{model.label_tree_}\n")

    Y, measures = model.labels_.encode(corpus.labels), ["micro_f1", "macro_f1", "exact_match"]
    answers = {
        "kinlearn branched": model.predict_matrix(X[new])[0],
        "linear SVM": run_baseline("linear SVM", X[old], Y[old], X[new], ["text"], seed, None)[0],
    }
    rows = [[f"on {_TEST_TEXTS:,} new documents", *measures]]
    for name, predicted in answers.items():
        scores = label_scores(Y[new], predicted)
        rows.append([name, *(f"{scores[measure]:.3f}" for measure in measures)])
    show(as_table(rows))
    if report:
        subjects = {label: subject for subject, labels in SUBJECTS.items() for label in labels}
        settings = {"title": "Generated documents", "categories": subjects, "examples": examples}
        write_report(report, model, None, X=X[new], y=corpus.labels[new], **settings)


def _related_rows(seed: int) -> None:
    from sklearn.datasets import load_digits

    from kinlearn.report import compare

    X, y = load_digits(return_X_y=True)
    show(f"\n2. Related rows: scikit-learn's {len(y):,} handwritten digits, in 3 folds.")
    show("Nearest neighbours under a learned distance, and under the plain one:\n")
    models = {"kinlearn auto-metric": kinlearn.MetricKNN(random_state=seed)}
    with progress_bars():
        results = compare(models, X, y, n_folds=3, baselines=["Euclidean k-NN"], random_state=seed)
    show(comparison_table(results))
