"""Trains the alignment network and the projection of windows together, on pairs of the same moment."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from seqindex.base.types import Floats, Ints, Model
from seqindex.features.default.encoder import BANDS, DIMS, SPACINGS, STEADY, contrast
from seqindex.features.default.evidence import NORM_PENALTY
from seqindex.prefilter.window_embedding import SPAN_FRAMES
from training.pairs import COPY_FRAMES, GROUP, Pairs

_HIDDEN = (32, 16)
_WINDOW_DIMS = 64
_GROUPS_PER_STEP = 8
_SEGMENT_FRAMES = (10, 25)
_CROP_FRAMES = (100, 100, 50, 25)  # Short queries have less context.
_RATE = 4e-3

Tensor = Any
Weights = dict[str, Tensor]


def train(pairs: Pairs, *, steps: int, seed: int) -> Model:
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    random = np.random.default_rng(seed)
    weights = _initial()
    links = torch.zeros(len(_SEGMENT_FRAMES) + 1, 2, requires_grad=True)
    groups: list[dict[str, Any]] = [{"params": weights.values()}, {"params": [links], "weight_decay": 0}]
    optimiser = torch.optim.AdamW(
        groups,
        betas=(0.9, 0.98),
        weight_decay=0.02,
        fused=True,
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [_RATE, 0.03], steps, pct_start=0.05, anneal_strategy="linear", cycle_momentum=False
    )
    for step in range(steps):
        batch = random.choice(len(pairs.copies) // GROUP, _GROUPS_PER_STEP, replace=False)
        tables = compare(weights, pairs, batch, _CROP_FRAMES[step % len(_CROP_FRAMES)])
        loss: Tensor = sum(map(_pairing_loss, tables, links))
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1)
        optimiser.step()
        schedule.step()
    return {name: values.detach().numpy().astype(np.float16) for name, values in weights.items()}


def _initial() -> Weights:
    first, second = _HIDDEN
    shapes = {
        "first.change": (BANDS, first),
        "first.mean": (BANDS, first),
        "second.taps": (3, first, second),
        "third.taps": (3, second, 1),
        "direction.taps": (3, BANDS, DIMS),
        "windows": (SPAN_FRAMES // 2 * DIMS, _WINDOW_DIMS),
    }
    weights = {name: torch.randn(shape) / np.sqrt(2 * np.prod(shape[:-1])) for name, shape in shapes.items()}
    sizes = {"first": first, "second": second, "third": 1, "direction": DIMS}
    weights |= {f"{layer}.bias": torch.zeros(size) for layer, size in sizes.items()}
    return {name: values.requires_grad_() for name, values in weights.items()}


def frames_of(weights: Weights, log_power: Floats) -> Tensor:
    """Compute what `seqindex.features.default.encoder.Network` does, with gradients."""
    power = np.exp(torch.from_numpy(log_power).float().numpy())
    change, mean = (torch.from_numpy(np.array(each)) for each in zip(*map(contrast, power), strict=True))

    def convolve(layer: str, frames: Tensor) -> Tensor:
        spacing, count = SPACINGS[layer], frames.shape[1]
        padded = functional.pad(frames, (0, 0, spacing, spacing))
        taps = torch.cat([padded[:, tap * spacing : tap * spacing + count] for tap in range(3)], 2)
        return functional.linear(taps, weights[f"{layer}.taps"].flatten(0, 1).T, weights[f"{layer}.bias"])

    with torch.autocast("cpu", torch.bfloat16):
        both = torch.cat([weights["first.change"], weights["first.mean"]])
        hidden = functional.linear(torch.cat([change, mean], 2), both.T, weights["first.bias"]).relu()
        trust = convolve("third", convolve("second", hidden).relu()).float()
        direction = convolve("direction", change.bfloat16()).float()
    energy = change.square().mean(2, keepdim=True)
    length = (0.5 + 0.5 * trust.tanh()) * energy / (energy + STEADY)
    return functional.normalize(direction, dim=2) * length


def compare(weights: Weights, pairs: Pairs, groups: Ints, crop_frames: int) -> list[Tensor]:
    """Return square tables of every copy against every original, with the true pairs on the diagonal."""
    chosen = (groups[:, None] * GROUP + np.arange(GROUP)).ravel()
    originals = frames_of(weights, pairs.originals[chosen])
    copies = frames_of(weights, pairs.copies[chosen].reshape(-1, crop_frames, BANDS))
    copies = copies.reshape(len(chosen), COPY_FRAMES, DIMS)
    clips, positions = torch.arange(len(chosen))[:, None], torch.from_numpy(pairs.positions[chosen]).long()

    aligned = originals[clips, positions]
    left = torch.cat([copies, copies.square().sum(2, keepdim=True)], 2)
    right = torch.cat([aligned, -NORM_PENALTY * aligned.square().sum(2, keepdim=True)], 2)
    tables = [
        3 * left.reshape(-1, length * (DIMS + 1)) @ right.reshape(-1, length * (DIMS + 1)).T
        for length in _SEGMENT_FRAMES
    ]

    # The prefilter does not warp, and a query's windows fall up to a frame from the stored ones.
    span = torch.arange(SPAN_FRAMES) - SPAN_FRAMES // 2
    centres = torch.arange(SPAN_FRAMES // 2, COPY_FRAMES, 25)
    stored_centres = positions[:, centres] + torch.randint(-1, 2, (len(chosen), len(centres)))
    asked = _windows(weights, copies[:, centres[:, None] + span])
    stored_frames = (stored_centres[..., None] + span).clamp(0, originals.shape[1] - 1)
    return [*tables, 15 * asked @ _windows(weights, originals[clips[..., None], stored_frames]).T - 4]


def _windows(weights: Weights, frames: Tensor) -> Tensor:
    pooled = frames.reshape(-1, SPAN_FRAMES // 2, 2, DIMS).sum(2).flatten(1)
    return functional.normalize(pooled @ weights["windows"], dim=1)


def _pairing_loss(table: Tensor, link: Tensor) -> Tensor:
    """Each cell is judged alone, true pair or not, so that scores mean the same for every query."""
    logits = table * link[0].exp() + link[1] - 6
    return (functional.softplus(logits).sum() - logits.diag().sum()) / len(logits)
