"""Loading a pretrained transformer in PyTorch, and compiling it for prediction."""

import copy
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers import AutoModel
from transformers.utils import logging

from kinlearn.core.errors import InputError, quote_some
from kinlearn.features.encoder.export import export_graph
from kinlearn.features.encoder.sentences import SentenceEncoder, as_integers
from kinlearn.features.encoder.source import Source

# Varied sentences that show the quantiser which channels run large. No user's text does, so one
# pretrained model always compiles to the same encoder.
_SAMPLE = (
    "My parcel still hasn't arrived, and nobody answers the phone. Can I get my money back?",
    "The company said on Tuesday that net profit rose 12.5% to $340 million in the third quarter.",
    "lol this is honestly the best thing I've seen all week!!! thanks so much for sharing it :)",
    "Patients were randomly assigned to the drug or a placebo, and were followed for two years.",
    "ERROR: connection refused (port 5432) - the app crashes at start-up after the v2.1 update",
    "Die Lieferung kam zu spät. Le produit est très bien. ¿Dónde está mi pedido? Спасибо за ответ.",
    "今期の売上高は前年に比べて増加しましたが、原材料の値上がりにより利益は減少しました。",
)
_SAMPLE_TOKENS = 20
_LEAST_AGREEMENT = 0.95  # mean cosine of the compiled token vectors with the original ones


class Layers(nn.Module):
    """Consecutive layers of a transformer, from token vectors to token vectors."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, states: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        return self.model(inputs_embeds=states, attention_mask=mask)[0]


@dataclass(frozen=True)
class Pretrained:
    """A compiled encoder, with what it takes to tune its top layers."""

    encoder: SentenceEncoder
    top: Layers
    sample: np.ndarray  # texts x tokens x width inputs of `top`, for compiling it again

    @property
    def top_size(self) -> int:
        """The number of weights in the top layers."""
        return sum(weights.numel() for weights in self.top.parameters())


def load_pretrained(source: Source) -> Pretrained:
    """Load and compile an encoder, cut below its top quarter, of at least two layers."""
    encoder = SentenceEncoder(
        source.name, source.pooling, source.prefix, source.lower_case, source.window
    )
    tokenizer = zlib.compress((source.folder / "tokenizer.json").read_bytes())
    encoder.tokenizer_ = np.frombuffer(tokenizer, dtype=np.uint8)
    with _quietly(), torch.random.fork_rng(devices=[]), torch.no_grad():
        try:
            model = _load_model(source)
            table = model.get_input_embeddings().weight.detach().numpy()
            encoder.embeddings_, encoder.scales_ = as_integers(table)
            model.set_input_embeddings(nn.Embedding(1, table.shape[1]))  # looked up in NumPy
            length = min(_SAMPLE_TOKENS, source.window)
            tokens = [
                np.r_[np.resize(t[:-1], length - 1), t[-1]] for t in encoder.tokenise(_SAMPLE)
            ]
            sample = encoder.embed(np.stack(tokens))
            lower, top = _cut(model, torch.from_numpy(sample))
            encoder.lower_ = export_graph(lower, sample)
            states = encoder.lower_(sample)
            encoder.top_ = export_graph(top, states)
            # A traced graph can keep the shape that it was traced with, so try another.
            other = sample[:3, : length // 2].copy()
            ours = torch.from_numpy(encoder.top_(encoder.lower_(other)))
            theirs = Layers(model)(torch.from_numpy(other))
        except InputError:
            raise
        except Exception as error:  # three libraries judge the files, each with errors of its own
            reason = (str(error).strip() or type(error).__name__).splitlines()[0]
            raise InputError(f"The encoder {source.name!r} cannot be used: {reason}") from error
    if not torch.cosine_similarity(ours, theirs, dim=2).mean() >= _LEAST_AGREEMENT:
        raise InputError(f"The encoder {source.name!r} loses too much when run in 8 bits.")
    return Pretrained(encoder, top, states)


def _load_model(source: Source) -> Any:
    model, report = AutoModel.from_pretrained(
        source.folder, use_safetensors=True, trust_remote_code=False, local_files_only=True,
        dtype=torch.float32, attn_implementation="eager", output_loading_info=True,
    )  # fmt: skip
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise InputError(f"The encoder {source.name!r} lacks the weights {quote_some(missing, 2)}.")
    model.pooler = None
    return model.eval()


def _cut(model: Any, sample: torch.Tensor) -> tuple[nn.Module, Layers]:
    """Return the lower and the top layers; a model that is not their chain is all top."""
    depth, whole = model.config.num_hidden_layers, Layers(model)
    lists = [
        n for n, m in model.named_modules() if isinstance(m, nn.ModuleList) and len(m) == depth
    ]
    if lists and depth > 1:
        lower, top = copy.deepcopy(model), copy.deepcopy(model)
        n_lower = max(depth - max(depth // 4, 2), 1)
        del lower.get_submodule(lists[0])[n_lower:], top.get_submodule(lists[0])[:n_lower]
        top.embeddings = _AlreadyEmbedded()
        if torch.allclose(Layers(top)(Layers(lower)(sample)), whole(sample), atol=1e-4):
            return Layers(lower), Layers(top)
    return nn.Identity(), whole


class _AlreadyEmbedded(nn.Module):
    """Stands in for the embedding stage of a model whose input comes from lower layers."""

    def forward(self, *inputs: Any, **named: Any) -> torch.Tensor:
        tensors = [item for item in (*inputs, *named.values()) if isinstance(item, torch.Tensor)]
        return next(tensor for tensor in tensors if tensor.is_floating_point())


@contextmanager
def _quietly() -> Iterator[None]:
    """Keep transformers from printing."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.CRITICAL)
    hook = logging.set_tqdm_hook(lambda _, args, named: logging.EmptyTqdm(*args, **named))
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
