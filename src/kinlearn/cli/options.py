"""Arguments and flags that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option


def flag(help: str, metavar: str | None = None, *names: str, **settings: Any) -> Any:
    """Describe an option."""
    return Option(*names, help=help, metavar=metavar, show_default=False, **settings)


Data = Annotated[str, Argument(metavar="DATA", help="A data file, or - for standard input.")]
DataFiles = Annotated[
    list[str], Argument(metavar="DATA...", help="Data files, or - for standard input.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file from `kinlearn train`.")]
Id = Annotated[str | None, flag("The column that names each row in the output.", "COL", "--id")]
Labels = Annotated[
    list[str] | None,
    flag("The label column; repeat it, or write 'tag_*', for one column per label.", "COL"),
]
Optimize = Annotated[
    Literal["micro_f1", "macro_f1", "exact_match"] | None,
    flag("The score that the choice of labels aims at.  [default: micro_f1]"),
]
Seed = Annotated[
    int, Option(help="The same seed gives the same result.", metavar="N", min=0, max=2**32 - 1)
]
Json = Annotated[bool, flag("Print JSON.", None, "--json")]


@dataclass
class ColumnFlags:
    """What the columns of a training file are for; `read_dataset`'s arguments."""

    label: Labels = None
    text: Annotated[list[str] | None, flag("A column of free text.", "COL")] = None
    category: Annotated[list[str] | None, flag("A column of categories.", "COL")] = None
    number: Annotated[list[str] | None, flag("A column of numbers.", "COL")] = None
    ignore: Annotated[list[str] | None, flag("A column to leave out.", "COL")] = None
    id: Id = None
    group: Annotated[
        str | None, flag("Rows with the same value here are held out together.", "COL")
    ] = None


@dataclass
class FileFlags:
    """What settles an ambiguous file; the fields of `FileOptions`."""

    input_format: Annotated[
        str | None, flag("csv, xlsx, json, parquet, arff, libsvm, npy or text.", "NAME")
    ] = None
    encoding: Annotated[str | None, flag("Such as utf-8, cp932 or cp1252.", "NAME")] = None
    separator: Annotated[str | None, flag("What separates cells, or 'tab'.", "CHAR")] = None
    decimal: Annotated[str | None, flag("The decimal mark: '.' or ','.", "CHAR")] = None
    header_line: Annotated[int | None, flag("The line with the column names.", "N", min=1)] = None
    sheet: Annotated[str | None, flag("The sheet of a workbook.", "NAME")] = None
    label_separator: Annotated[
        str | None, flag("What separates labels in a cell, or 'none'.", "CHAR")
    ] = None


@dataclass
class DecisionFlags:
    """How a branched model's probabilities become labels; `predict_matrix`'s arguments."""

    optimize: Optimize = None
    top_k: Annotated[int | None, flag("Give each row its K likeliest labels.", "K", min=1)] = None
    threshold: Annotated[
        float | None, flag("Give the labels at least this likely.", "P", min=0, max=1)
    ] = None
    min_precision: Annotated[
        float | None,
        flag("Aim for this precision, and mark doubtful rows for review.", "P", min=0, max=1),
    ] = None


@dataclass
class OutputFlags:
    """Where result rows go."""

    output: Annotated[
        Path | None, flag("Write here, and not to standard output.", "FILE", "--output", "-o")
    ] = None
    format: Annotated[
        Literal["csv", "jsonl"] | None, flag("By default the output's extension, or else csv.")
    ] = None
    id: Id = None


@dataclass
class WorkFlags:
    """Where the work runs."""

    jobs: Annotated[int | None, flag("Cores to use.  [default: all]", "N", min=1)] = None
    scheduler: Annotated[str | None, flag("Run on this Dask cluster.", "ADDRESS")] = None


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter of a command as that class's fields."""
    declared = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in declared if is_dataclass(p.annotation)}
    parameters = [p for p in declared if p.name not in groups]
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    gather.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gather
