"""Fine-tunes MiniLM with PyTorch. The forward pass mirrors verdict/transformer.py."""

import random
import time
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from refusalgate.verdict.base_model import BaseModel
from refusalgate.verdict.encoder import window
from refusalgate.verdict.transformer import HEADS, LAYERS, Tensors
from refusalgate.verdict.weights import LABELS
from training.encoder_rows import allowed_labels
from training.examples import Example

_TUNED = tuple(f"encoder.layer.{layer}." for layer in range(1, LAYERS))
_RATE, _HEAD_RATE, _WARM_UP = 1.8e-4, 2e-3, 0.06
_TOKENS_A_BATCH, _MOST_ROWS_A_BATCH = 700, 24
_SMOOTHING, _DROPOUT, _MASKED_SHARE = 0.03, 0.1, 0.04


def fine_tune(base: BaseModel, start: Tensors, rows: Sequence[Example], seed: int) -> Tensors:
    """One pass over the rows, from the tensors in `start`. Returns those that it changed."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    head = {
        "head.weight": np.zeros((len(LABELS), 384), np.float32),
        "head.bias": np.zeros(len(LABELS), np.float32),
    }
    tensors = {name: torch.tensor(one) for name, one in {**head, **start}.items()}
    body = {name: one.requires_grad_() for name, one in tensors.items() if name.startswith(_TUNED)}
    top = {name: tensors[name].requires_grad_() for name in head}
    groups = [{"params": [*body.values()]}, {"params": [*top.values()], "lr": _HEAD_RATE}]
    optimiser = torch.optim.AdamW(groups, lr=_RATE, weight_decay=0, fused=True)
    steps = _steps([(window(one.core, base.wordpiece), one) for one in rows], random.Random(seed))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (_WARM_UP * len(steps)), 1 - step / len(steps))
    )
    losses = []
    for number, batches in enumerate(steps, 1):
        for batch in batches:
            loss = _loss(tensors, batch, base.wordpiece.ids["[MASK]"])
            (loss.sum() / sum(map(len, batches))).backward()
            losses += loss.tolist()
        torch.nn.utils.clip_grad_norm_([*body.values(), *top.values()], 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        if number % 25 == 0:
            print(
                f"step {number} of {len(steps)}: loss {np.mean(losses[-500:]):.3f}, "
                f"{time.process_time():.0f} s of CPU",
                flush=True,
            )
    return {name: one.detach().numpy() for name, one in (body | top).items()}


def _steps(rows: list, chance: random.Random) -> list[list[list]]:
    """Rows of one length share a batch, to save padding. A step mixes three lengths."""
    chance.shuffle(rows)
    batches: list[list] = [[]]
    for row in sorted(rows, key=lambda row: len(row[0]) // 4):
        if len(batches[-1]) >= min(_TOKENS_A_BATCH // len(row[0]), _MOST_ROWS_A_BATCH):
            batches.append([])
        batches[-1].append(row)
    third = -(-len(batches) // 3)
    bands = [batches[start : start + third] for start in range(0, len(batches), third)]
    for band in bands:
        chance.shuffle(band)
    return [[band[n] for band in bands if n < len(band)] for n in range(third)]


def _loss(tensors: dict[str, torch.Tensor], batch: list, mask_token: int) -> torch.Tensor:
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(ids) for ids, _ in batch], batch_first=True)
    present = ids > 0
    # Hiding a few words of a longer reply keeps any one word from deciding.
    hidden = (torch.rand(ids.shape) < _MASKED_SHARE) & (torch.arange(ids.shape[1]) > 12)
    logs = scores(tensors, ids.masked_fill(hidden, mask_token), present).log_softmax(-1)
    allowed = torch.tensor([[label in allowed_labels(one) for label in LABELS] for _, one in batch])
    right = logs.masked_fill(~allowed, -1e4).logsumexp(-1)
    return -(1 - _SMOOTHING) * right - _SMOOTHING * logs.mean(-1)


def scores(
    tensors: dict[str, torch.Tensor], ids: torch.Tensor, present: torch.Tensor
) -> torch.Tensor:
    def dense(inputs: torch.Tensor, name: str) -> torch.Tensor:
        return functional.linear(inputs, tensors[f"{name}.weight"], tensors[f"{name}.bias"])

    def normalised(inputs: torch.Tensor, name: str) -> torch.Tensor:
        weight, bias = tensors[f"{name}.LayerNorm.weight"], tensors[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(inputs, weight.shape, weight, bias, 1e-12)

    def by_head(inputs: torch.Tensor, name: str) -> torch.Tensor:
        return dense(inputs, name).unflatten(-1, (HEADS, -1)).transpose(1, 2)

    states = normalised(
        tensors["embeddings.word_embeddings.weight"][ids]
        + tensors["embeddings.position_embeddings.weight"][: ids.shape[1]]
        + tensors["embeddings.token_type_embeddings.weight"][0],
        "embeddings",
    )
    for layer in range(LAYERS):
        name, wanted = f"encoder.layer.{layer}", states
        if layer == LAYERS - 1:
            wanted = (present / present.sum(1, keepdim=True))[:, None] @ states
        attended = functional.scaled_dot_product_attention(
            by_head(wanted, f"{name}.attention.self.query"),
            by_head(states, f"{name}.attention.self.key"),
            by_head(states, f"{name}.attention.self.value"),
            present[:, None, None],
        )
        mixed = dense(attended.transpose(1, 2).flatten(2), f"{name}.attention.output.dense")
        states = normalised(wanted + mixed, f"{name}.attention.output")
        inner = functional.gelu(dense(states, f"{name}.intermediate.dense"))
        states = normalised(states + dense(inner, f"{name}.output.dense"), f"{name}.output")
    return dense(functional.dropout(states[:, 0], _DROPOUT), "head")
