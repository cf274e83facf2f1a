"""Where each tag's class lives, so that opening a model imports only what it is made of."""

from pkgutil import resolve_name

from kinlearn.core.state import Stateful

CLASSES = {
    "labels": "data.labels:LabelCodec",
    "reading": "data.schema:Reading",
    "schema": "data.schema:Schema",
    "familiarity": "decisions.familiarity:Familiarity",
    "levels": "decisions.levels:LevelRecord",
    "precision": "decisions.precision:PrecisionRecord",
    "decisions": "decisions.rules:DecisionRules",
    "columns": "features.columns:ColumnEncoder",
    "graph": "features.encoder.graph:Graph",
    "sentence-encoder": "features.encoder.sentences:SentenceEncoder",
    "numbers": "features.numbers:NumberBlock",
    "ranks": "features.ranks:RankScaler",
    "scaler": "features.scaling:FeatureScaler",
    "term-sketch": "features.sketch:TermSketch",
    "term-rules": "features.terms:TermRules",
    "tfidf": "features.tfidf:TextVectorizer",
    "auto-metric": "metric.auto:AutoMetric",
    "bagged-mmc": "metric.bagging:BaggedMMC",
    "metric-knn": "metric.knn:MetricKNN",
    "mmc": "metric.mmc:MMC",
    "references": "metric.references:References",
    "branched": "multilabel.classifier:BranchedClassifier",
    "branched-text": "multilabel.classifier:TextClassifier",
    "additive": "multilabel.learners.additive:AdditiveModels",
    "boosted-trees": "multilabel.learners.boosting:BoostedTrees",
    "forest": "multilabel.learners.forest:ForestModels",
    "kernel-ridge": "multilabel.learners.kernel_ridge:KernelModels",
    "linear": "multilabel.learners.linear:LinearModels",
    "even-linear": "multilabel.learners.linear:EvenModels",
    "tuned-top": "multilabel.learners.tuned:TunedTop",
    "vector-models": "multilabel.learners.vectors:VectorModels",
    "vote": "multilabel.learners.vote:NeighborVote",
    "network": "multilabel.network:BranchedNetwork",
    "pruned-forest": "multilabel.pruned.forest:PrunedForest",
    "search-tree": "multilabel.pruned.search:SearchTree",
    "similarity": "multilabel.similarity:Similarity",
    "stack": "multilabel.stack:Stack",
    "table-metric": "multilabel.table_metric:TableMetric",
    "label-tree": "multilabel.tree:LabelTree",
}
_ANSWERING_ONLY = dict.fromkeys(("branched", "branched-text"), "multilabel.model:BranchedModel")


def tagged_class(tag: str, fits: bool = True) -> type[Stateful]:
    """Return a tag's class; unless it `fits`, a base class that only answers will do."""
    if tag not in CLASSES:
        raise ValueError(f"unknown tag {tag!r}")
    return resolve_name("kinlearn." + (CLASSES if fits else CLASSES | _ANSWERING_ONLY)[tag])
