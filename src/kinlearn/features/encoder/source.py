"""Where a pretrained encoder's files are, and how its authors mean it to be used."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from kinlearn.core.errors import InputError

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
LARGE_ENGLISH = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISIONS = {
    ENGLISH: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    LARGE_ENGLISH: "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
WEIGHTS = "model.safetensors"
WINDOW = 128  # tokens; the words of a longer text still count, through its terms
_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
_E5 = re.compile(r"\be5-(small|base|large)")  # its prefix is given only in its model card


@dataclass(frozen=True)
class Source:
    """An encoder's files on this machine, and its settings."""

    name: str
    folder: Path  # holds config.json, tokenizer.json and model.safetensors
    pooling: str
    prefix: str
    lower_case: bool
    window: int


def find_source(name: str) -> Source:
    """Read the settings of a folder or a Hugging Face model, downloading what is missing."""
    from kinlearn.features.encoder.download import fetch  # prediction never needs the hub

    folder = Path(name).expanduser()
    find: Callable[[str], Path | None] = partial(fetch, name, REVISIONS.get(name))
    if folder.is_dir():
        find = partial(_find_in, folder)

    def require(filename: str) -> Path:
        if path := find(filename):
            return path
        raise InputError(f"No {filename} was found for the encoder {name!r}.")

    def settings(path: Path | None) -> Any:
        try:
            return json.loads(path.read_bytes()) if path else {}
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON: {error}.") from None

    config = settings(require("config.json"))
    if "AutoModel" in config.get("auto_map", ()):
        raise InputError(f"The encoder {name!r} needs code of its own, which kinlearn never runs.")
    pooling = "mean"
    for module in settings(find("modules.json")):
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            pooling = _pooling(name, settings(require(f"{module['path']}/config.json")))
        elif kind not in ("Transformer", "Normalize"):
            raise InputError(f"The encoder {name!r} has a {kind} stage, which kinlearn cannot run.")
    reading = settings(find("sentence_bert_config.json"))
    prefix = _prefix(name, settings(find("config_sentence_transformers.json")))
    limits = WINDOW, reading.get("max_seq_length"), config.get("max_position_embeddings")
    require("tokenizer.json")
    weights, lower_case = require(WEIGHTS), bool(reading.get("do_lower_case"))
    shown = folder.resolve().name if folder.is_dir() else name
    return Source(shown, weights.parent, pooling, prefix, lower_case, min(filter(None, limits)))


def _find_in(folder: Path, filename: str) -> Path | None:
    return folder / filename if (folder / filename).is_file() else None


def _pooling(name: str, config: dict[str, Any]) -> str:
    flags = [key.removeprefix("pooling_mode_") for key, value in config.items() if value is True]
    modes = [_POOLINGS.get(flag, flag) for flag in flags if f"pooling_mode_{flag}" in config]
    mode = config.get("pooling_mode") or " and ".join(modes) or "mean"
    if mode not in _POOLINGS.values():
        raise InputError(f"The encoder {name!r} pools by {mode}; kinlearn knows mean, cls and max.")
    return mode


def _prefix(name: str, config: dict[str, Any]) -> str:
    prompts = {key.lower(): prompt for key, prompt in (config.get("prompts") or {}).items()}
    for key in (config.get("default_prompt_name") or "", "classification", "query"):
        if prompts.get(key.lower()):
            return prompts[key.lower()]
    return "query: " if _E5.search(name) else ""
