"""Train the shipped weights from a seed: `python -m training`. It needs the extra `training`."""

import argparse
import tempfile
from importlib import resources
from pathlib import Path

import numpy as np

from seqindex.base.types import Model
from seqindex.features.registry import shipped_weights
from seqindex.search.detection.confidence import ConfidenceFeatures
from training import confidence, network, pairs

GROUPS, STEPS, TRIALS = 7000, 5000, 8000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verdict-only", action="store_true", help="keep the shipped network")
    options = parser.parse_args()
    if options.verdict_only:
        weights = shipped_weights("default")
    else:
        weights = network.train(pairs.build(GROUPS, options.seed), steps=STEPS, seed=options.seed)
    _ship({**weights, "verdict": np.zeros(len(ConfidenceFeatures._fields))})
    with tempfile.TemporaryDirectory() as folder:
        outcomes = confidence.search(Path(folder), TRIALS, options.seed)
    model = confidence.fit(outcomes, TRIALS)
    _ship({**weights, "verdict": model})
    print(
        *(f"{name}: {weight:.2f}" for name, weight in zip(ConfidenceFeatures._fields, model, strict=True)),
        sep="\n",
    )
    print(f"{(outcomes.measures[outcomes.true] @ model > 0).sum() / TRIALS:.1%} of the trials are found")


def _ship(weights: Model) -> None:
    np.savez(str(resources.files("seqindex.features.default") / "weights.npz"), allow_pickle=False, **weights)


if __name__ == "__main__":
    main()
