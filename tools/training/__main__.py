"""Train the shipped models of `find` and `monitor` from a seed. The encoder needs the extra `training`."""

import argparse
from collections import defaultdict
from importlib import resources
from pathlib import Path

import numpy as np

from seqindex.base.models import shipped_model
from seqindex.base.types import Model
from seqindex.search import detection
from seqindex.search.detection.confidence import MODEL_FILE as CONFIDENCE_FILE
from seqindex.search.detection.presence import MODEL_FILE as PRESENCE_FILE
from seqindex.search.detection.stems import MODEL_FILE as STEMS_FILE
from training import confidence, presence, stems, trials

GROUPS, STEPS, TRIALS, AIRINGS, ROUNDS = 7000, 5000, 14_000, 4000, 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["encoder", "confidence", "presence", "stems"])
    parser.add_argument("esc10", type=Path, help="a folder with a folder for each class of ESC-10")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.model == "encoder":
        from training import network, pairs

        weights = network.train(pairs.build(GROUPS, options.seed), steps=STEPS, seed=options.seed)
        _ship("seqindex.features.default", "weights.npz", weights)
    elif options.model == "confidence":
        _train_confidence(options.esc10, options.seed)
    elif options.model == "stems":
        model = stems.fit(*stems.examples(options.esc10, ROUNDS, options.seed), options.seed)
        _ship(detection.__name__, STEMS_FILE, model)
    else:
        model = presence.fit(*presence.examples(options.esc10, AIRINGS, options.seed), options.seed)
        _ship(detection.__name__, PRESENCE_FILE, model)


def _train_confidence(esc10: Path, seed: int) -> None:
    """The model for sources without peaks is that of format 1, and is kept so that they answer as before."""
    clean, damaged, drawn = trials.build(esc10, TRIALS, seed)
    outcomes = confidence.search(clean, damaged, drawn)
    model, logits = confidence.fit(outcomes, drawn, seed)
    frames = shipped_model(detection.__name__, CONFIDENCE_FILE)["frames"]
    _ship(detection.__name__, CONFIDENCE_FILE, {**model, "frames": frames})
    found, by_kind = set(outcomes.trials[(logits > 0) & (outcomes.true > 0)].tolist()), defaultdict(list)
    for number, trial in enumerate(drawn):
        by_kind[trial.kind].append(number in found)
    for kind, each in sorted(by_kind.items()):
        print(f"{kind}: {np.mean(each):.1%} of {len(each)} found, by networks that had not met the recording")


def _ship(package: str, file_name: str, model: Model) -> None:
    np.savez(str(resources.files(package) / file_name), allow_pickle=False, **model)


if __name__ == "__main__":
    main()
