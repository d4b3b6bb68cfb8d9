"""Train the network of the speech features: `python -m training.speech`.

It needs the extra `training` and the program `flite`. The network hears speech through a random vocal tract,
pace, room, channel and noise, and predicts which clusters, or units, Whisper's encoder puts the clean
speech in. The frames are the narrow layer before that. New weights need a new `SpeechFeatures.version`.
"""

import argparse
from importlib import resources

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch.nn.functional import normalize
from torch.optim.lr_scheduler import LambdaLR

from seqindex.base.types import Floats, Ints, Model
from seqindex.features.speech import CONTEXT_FRAMES, DILATIONS, spectrum
from training.speech_material import material

WIDTH, DIMS = 192, 48
TARGET_DIMS, UNITS = 96, 512
_TEMPERATURE = 0.08
_BATCH, _FRAMES = 32, 64
_WARPS = np.geomspace(0.8, 1.25, 41)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=4500)
    weights = train(parser.parse_args().steps)
    path = resources.files("seqindex.features.speech") / "weights.npz"
    np.savez(
        str(path), allow_pickle=False, **{name: each.astype(np.float16) for name, each in weights.items()}
    )


class Examples:
    """Random excerpts, damaged in the domain of power spectra."""

    def __init__(self) -> None:
        voices = material()
        self.power = np.concatenate([spectrum.power_spectra(each) for sound, _ in voices for each in sound])
        self.targets = _targets([teacher for _, teacher in voices])
        self.voices = np.repeat(np.arange(len(voices)), [each[..., 0].size for _, each in voices])
        self.filters = np.array([spectrum.mel_filters(warp) for warp in _WARPS])
        self.random = random = np.random.default_rng(0)
        self.noise = (
            spectrum.power_spectra(random.standard_normal(1 << 21, np.float32)) @ spectrum.mel_filters()
        )
        self.noise /= self.noise.mean(axis=0) * spectrum.BANDS

    def draw(self) -> tuple[Floats, Floats, Ints, Floats]:
        """Return inputs, the targets of their middle frames, their voices, and which frames were kept."""
        random, count = self.random, 2 * (_FRAMES + 2 * CONTEXT_FRAMES)
        paces = np.exp(random.uniform(-0.3, 0.3, (_BATCH, 1)))
        rows = (
            random.integers(len(self.power) - 2 * count, size=(_BATCH, 1)) + paces * np.arange(count)
        ).astype(int)
        bands = self.power[rows] @ random.choice(self.filters, _BATCH)
        decay = (random.uniform(0.3, 0.8, (_BATCH, 1)) * self._sometimes(0.4)[:, 0]).astype(np.float32)
        echo, share = (
            np.zeros_like(bands[:, 0]),
            10 ** random.uniform(-1.5, 0, (_BATCH, 1)).astype(np.float32),
        )
        for row in range(count):
            echo = decay * (echo + bands[:, row])
            bands[:, row] += share * echo
        level = bands.sum(axis=2).max(axis=1)[:, None, None] + 1e-6
        noise = self.noise[random.integers(len(self.noise) - count, size=(_BATCH, 1)) + np.arange(count)]
        loudness = level * 10 ** random.uniform(-5.5, -1.5, (_BATCH, 1, 1)) * self._sometimes(0.75)
        bands = (bands + noise * (loudness * self._channel()).astype(np.float32)) * self._channel()
        # A query is often a word with silence around it, which cuts off the context that the teacher had.
        starts = random.integers(count // 2, size=(_BATCH, 1))
        inside = (np.arange(count) >= starts) & (
            np.arange(count) < starts + random.integers(25, 90, (_BATCH, 1))
        )
        kept = inside | ~self._sometimes(0.3)[:, 0]
        middle = slice(2 * CONTEXT_FRAMES + 1, count - 2 * CONTEXT_FRAMES, 2)
        levels = spectrum.relative_levels(bands * kept[..., None]).reshape(_BATCH, -1, 2 * spectrum.BANDS)
        frames = rows[:, middle] // 2
        return levels, self.targets[frames], self.voices[frames[:, 0]], kept[:, middle].astype(np.float32)

    def _sometimes(self, share: float) -> np.typing.NDArray[np.bool_]:
        return self.random.random((_BATCH, 1, 1)) < share

    def _channel(self) -> Floats:
        """Return smooth random gains, which sometimes lose the lowest or the highest bands."""
        random, bands = self.random, np.arange(spectrum.BANDS)
        cosines = np.cos(np.pi * np.outer(np.arange(1, 7), bands + 0.5) / spectrum.BANDS)
        decibels = random.normal(0, [6, 3, 2, 1.5, 1, 1], (_BATCH, 1, 6)) @ cosines
        decibels -= self._sometimes(0.3) * 6 * (random.uniform(0, 4, (_BATCH, 1, 1)) - bands).clip(0)
        decibels -= self._sometimes(0.3) * 8 * (bands - random.uniform(28, 31, (_BATCH, 1, 1))).clip(0)
        return np.asarray(10 ** (decibels / 10), np.float32)


def _targets(voices: list[Floats]) -> Floats:
    """Remove what tells the position and the recording, and keep the main components, half whitened."""
    positions = sum(each.sum(axis=0, dtype=np.float32) for each in voices) / sum(map(len, voices))
    windows = [window for each in voices for window in each]

    def centred(window: Floats) -> Floats:
        return np.asarray((window - positions) - (window - positions).mean(axis=0))

    sample = np.concatenate([centred(window)[::15] for window in windows])
    deviations = sample.std(axis=0)
    variances, axes = np.linalg.eigh(np.corrcoef(sample.T))
    projection = (axes / np.abs(variances) ** 0.25)[:, -TARGET_DIMS:].astype(np.float32) / deviations[:, None]
    targets = np.concatenate([centred(window) @ projection for window in windows])
    return np.asarray(targets / np.linalg.norm(targets, axis=1, keepdims=True))


def train(steps: int) -> Model:
    torch.manual_seed(0)
    examples, sizes = Examples(), [2 * spectrum.BANDS] + [WIDTH] * (len(DILATIONS) - 1)
    clustering = KMeans(UNITS, init="random", n_init=1, max_iter=15, random_state=0).fit(
        examples.targets[::9]
    )
    units = normalize(torch.from_numpy(clustering.cluster_centers_), dim=1)
    layers = torch.nn.ModuleList([torch.nn.Linear(3 * size, WIDTH) for size in sizes])
    projection, classifier = torch.nn.Linear(WIDTH, DIMS), torch.nn.Linear(DIMS, UNITS)
    # Each voice has its own prior over the units, so that the frames gain nothing by telling the voice.
    priors = torch.zeros((examples.voices.max() + 1, 1, UNITS), requires_grad=True)
    others = [priors, *projection.parameters(), *classifier.parameters(), *(each.bias for each in layers)]
    optimisers = [
        torch.optim.Muon([each.weight for each in layers], 5e-3, 0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, 4e-3, weight_decay=0.05, fused=True),
    ]
    schedules = [LambdaLR(each, lambda step: min((step + 1) / 50, 1 - step / steps)) for each in optimisers]
    for step in range(steps):
        values, targets, voices, kept = map(torch.from_numpy, examples.draw())
        with torch.autocast("cpu", torch.bfloat16):
            for layer, apart in enumerate(DILATIONS):
                middle = values[:, apart:-apart]
                taps = torch.cat([values[:, : -2 * apart], middle, values[:, 2 * apart :]], dim=2)
                values = middle + layers[layer](taps).relu() if layer else layers[layer](taps).relu()
            logits = classifier(8 * normalize(projection(values), dim=2)).float() + 5 * priors[voices]
        shares = (targets @ units.T / _TEMPERATURE).softmax(dim=2)
        loss = -((shares * logits.log_softmax(dim=2)).sum(dim=2) * kept).sum() / kept.sum()
        loss.backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        if step % 500 == 0:
            print(f"step {step}: {loss.item():.3f}", flush=True)
    weights = {"projection": projection.weight.T, "offset": projection.bias}
    for layer, linear in enumerate(layers):
        weights |= {f"weight {layer}": linear.weight.T, f"bias {layer}": linear.bias}
    return {name: values.detach().numpy() for name, values in weights.items()}


if __name__ == "__main__":
    main()
