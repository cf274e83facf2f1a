"""Telling when later rows do not look like the training rows."""

import warnings
from collections import Counter
from dataclasses import dataclass, field

Finding = tuple[str, str]  # a column, and one of the keys below

_WORDS = {
    "absent": "is empty in {}",
    "outside": "lies far outside its training range in {}",
    "unknown": "has a value that training never had in {}",
    "foreign": "is mostly unknown words in {}",
}
_MOST_SHOWN = 5


class DriftWarning(UserWarning):
    """Rows differ from the training rows, so their answers may be worse than held-out ones."""


@dataclass
class Drift:
    """Counts of unusual cells, summed over batches."""

    n_rows: int = 0
    counts: Counter[Finding] = field(default_factory=Counter)

    def add(self, other: "Drift") -> None:
        """Count another batch too."""
        self.n_rows += other.n_rows
        self.counts += other.counts

    def warn(self, usual: dict[Finding, float] | None) -> None:
        """Warn of each count that is clearly above its `usual` share of the training rows."""
        if usual is None:
            return
        sentences = []
        for (name, what), count in self.counts.most_common():
            share = usual.get((name, what), 0)
            # An empty or impossible cell is worth a word; a new category or word is normal.
            slack = 0.1 if what in ("unknown", "foreign") or share else 0
            expected = share * self.n_rows
            if count > expected + 3 * expected**0.5 + slack * self.n_rows:
                rows = f"{count:,} of {self.n_rows:,} rows"
                sentences.append(f"column {name!r} {_WORDS[what].format(rows)}")
        if more := len(sentences[_MOST_SHOWN:]):
            sentences[_MOST_SHOWN:] = [f"and {more} more such findings"]
        if sentences:
            message = f"These rows are unlike the training rows: {'; '.join(sentences)}."
            warnings.warn(message, DriftWarning, stacklevel=3)
