"""MiniLM's forward pass in NumPy, which spares every install an inference runtime."""

import json
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController

from refusalgate.verdict.features import Floats

LAYERS, HEADS = 6, 12
Tensors = Mapping[str, Floats]

# The limit on BLAS threads is the whole process's, so callers take turns.
_TURN = threading.Lock()


def mapped_tensors(path: Path) -> dict[str, Floats]:
    """A safetensors file, mapped: processes share one copy, and unused rows are never read."""
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    return {
        name: content[start:][slice(*entry["data_offsets"])].view("<f4").reshape(entry["shape"])
        for name, entry in json.loads(content[8:start].tobytes()).items()
        if entry.get("dtype") == "F32"
    }


def encode(tensors: Tensors, tokens: Sequence[int], *, summarise: bool = False) -> Floats:
    """One vector a token. Or, to `summarise`, the last layer runs on their mean alone."""
    states = (
        tensors["embeddings.word_embeddings.weight"][list(tokens)]
        + tensors["embeddings.position_embeddings.weight"][: len(tokens)]
        + tensors["embeddings.token_type_embeddings.weight"][0]
    )
    states = _normalised(states, tensors, "embeddings.LayerNorm")
    # On matrices this small, more threads spend far more CPU than they save time.
    with _TURN, _thread_pools().limit(limits=1, user_api="blas"):
        for layer in range(LAYERS):
            pooled = summarise and layer == LAYERS - 1
            wanted = states.mean(axis=0, keepdims=True) if pooled else states
            states = _layer(wanted, states, tensors, f"encoder.layer.{layer}")
    return states


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _layer(wanted: Floats, context: Floats, tensors: Tensors, name: str) -> Floats:
    def dense(inputs: Floats, part: str) -> Floats:
        outputs: Floats = inputs @ tensors[f"{name}.{part}.weight"].T
        outputs += tensors[f"{name}.{part}.bias"]
        return outputs

    def by_head(inputs: Floats, part: str) -> Floats:
        return (
            dense(inputs, f"attention.self.{part}").reshape(len(inputs), HEADS, -1).swapaxes(0, 1)
        )

    queries = by_head(wanted, "query")
    scores = (queries * queries.shape[-1] ** -0.5) @ by_head(context, "key").swapaxes(1, 2)
    scores -= scores.max(axis=-1, keepdims=True)
    np.exp(scores, out=scores)
    attended = scores @ by_head(context, "value") / scores.sum(axis=-1, keepdims=True)
    mixed = dense(attended.swapaxes(0, 1).reshape(wanted.shape), "attention.output.dense")
    states = _normalised(wanted + mixed, tensors, f"{name}.attention.output.LayerNorm")
    fed = dense(_gelu(dense(states, "intermediate.dense")), "output.dense")
    return _normalised(states + fed, tensors, f"{name}.output.LayerNorm")


def _gelu(inputs: Floats) -> Floats:
    """The usual tanh approximation, in place: temporary arrays would double its time."""
    outputs = inputs * inputs
    outputs *= 0.0356774
    outputs += 0.7978846
    outputs *= inputs
    np.tanh(outputs, out=outputs)
    outputs += 1
    outputs *= inputs
    outputs *= 0.5
    return outputs


def _normalised(states: Floats, tensors: Tensors, name: str) -> Floats:
    centred = states - states.mean(axis=-1, keepdims=True)
    spread = np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + 1e-12)
    scaled: Floats = centred / spread * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]
    return scaled
