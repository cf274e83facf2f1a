"""``kinlearn evaluate``."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import kinlearn
from kinlearn.cli.console import as_table, count, progress_bars, say, show
from kinlearn.cli.describing import say_notes, say_read
from kinlearn.cli.options import Data, DecisionFlags, FileFlags, Json, Labels, ModelFile, flag
from kinlearn.core.errors import quote_some

_SHOWN_CHANGES = 10


def evaluate(
    model: ModelFile,
    data: Data,
    decision: DecisionFlags,
    file: FileFlags,
    label: Labels = None,
    against: Annotated[Path | None, flag("An older model to compare with.", "OLD")] = None,
    per_label: Annotated[bool, flag("Score each label too.", None, "--per-label")] = False,
    as_json: Json = False,
) -> None:
    """Score a model on labelled rows."""
    from kinlearn.cli.apply import load_model

    with progress_bars():
        result = kinlearn.evaluate(
            load_model(model),
            data,
            against=load_model(against) if against else None,
            per_label=per_label,
            label=label,
            **decision.settings(),
            **asdict(file),
        )
    say_read(result["rows"], data, result["file"])
    say_notes(result["notes"])
    if unseen := result["unseen_labels"]:
        say(f"The model never saw these labels, so they count as missed: {quote_some(unseen)}.")
    if as_json:
        print(json.dumps(result, indent=2), flush=True)
        return
    intervals = {
        name: "{:.4f} to {:.4f}".format(*ends) for name, ends in result["intervals"].items()
    }
    scores = [
        [n, _spell(v), intervals.get(n, "")]
        for n, v in result.items()
        if isinstance(v, int | float)
    ]
    scores[0][2] = "95% interval"
    show(as_table(scores))
    if levels := result.get("levels"):
        rows = [[name, *map(_spell, row.values())] for name, row in levels.items()]
        show("\n" + as_table([["level", "accuracy", "answered", "right of those"], *rows]))
    if per_label:
        rows = [[name, *map(_spell, row.values())] for name, row in result["per_label"].items()]
        show("\n" + as_table([["label", "support", "precision", "recall", "f1"], *rows]))
    if against:
        show("\n" + _describe_change(result["against"], against))


def _describe_change(change: dict[str, Any], old: Path) -> str:
    lines = [
        f"Against {old}: {change['verdict']} (p = {change['p_value']:.2g}). "
        f"{count(change['rows_gained'], 'row')} became right and {change['rows_lost']:,} wrong."
    ]
    for kind in ("gained", "lost"):
        if labels := list(change[f"labels_{kind}"].items())[:_SHOWN_CHANGES]:
            lines.append(f"F1 {kind}: {', '.join(f'{name} {by:+.2f}' for name, by in labels)}.")
    if rows := change["changed_rows"]:
        lines.append(f"{count(len(rows), 'answer')} changed; --json lists all.")
        cells = [
            [str(row["row"]), *(";".join(row[k]) for k in ("true", "old", "new"))]
            for row in rows[:_SHOWN_CHANGES]
        ]
        lines.append(as_table([["row", "true", "old", "new"], *cells]))
    return "\n".join(lines)


def _spell(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.4f}"
