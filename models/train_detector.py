"""The recipe of the bundled detectors: python models/train_detector.py NAME DATA OUT."""

import logging
import sys
from pathlib import Path

import sources
import torch

from geocotton.conditions import AERIAL_CONDITIONS
from geocotton.inference.model_file import DetectorInfo
from geocotton.networks.cottonet import ARCHITECTURES, CottoNet, load_weights, save_weights
from geocotton.training.detector_fit import Source, fit_anchors, fit_detector
from geocotton.training.loop import Schedule, training_device

# name: architecture, simulated squares, schedule, batch, crop side
RECIPES = {
    "cottonet-n": ("cottonet-n", 1800, Schedule(11_000, learning_rate=4e-3, weight_decay=0.03), 16, 256),
    "cottonet-s": ("cottonet-s", 900, Schedule(3600, learning_rate=1e-3, weight_decay=0.03), 8, 192),
    # Never sees a real box: a fair starting point for measuring what fine-tuning gives.
    "simulated-only": ("cottonet-n", 400, Schedule(1200, learning_rate=4e-3, weight_decay=0.03), 16, 256),
}


# name: simulated squares and schedule of the second stage
SECOND_STAGE = {
    "cottonet-n": (900, Schedule(7000, learning_rate=2e-3, weight_decay=0.03, seed=1)),
    "cottonet-s": (300, Schedule(600, learning_rate=4e-4, weight_decay=0.03, seed=1)),
}


def first_stage(name: str, data: Path, out: Path) -> None:
    architecture, squares, schedule, batch, crop_px = RECIPES[name]
    mix = [Source(sources.simulated(data, "train", squares), 0.6)]
    if name in SECOND_STAGE:
        potato = sources.potato(data, "train")
        mix += [
            Source(potato + [sample.scaled(1.3) for sample in potato], 0.26),
            Source(sources.yellowed(potato), 0.03),
            Source(sources.seedlings(data), 0.04),
            Source(sources.clean_ground(data, "train"), 0.07),
        ]
    info = DetectorInfo(name=name, classes=AERIAL_CONDITIONS, resolution_cm=1, exclusive_classes=True)
    torch.manual_seed(0)
    network = CottoNet(ARCHITECTURES[architecture], len(info.classes), pretrained=True)
    fit_anchors(network, mix)
    if name in SECOND_STAGE:
        # Harder cases join for the second half, once plants can be found at all.
        mix += [
            Source(sources.other_habits(data, squares // 3), 0.25, start=0.5),
            Source(sources.transplanted(data, 300), 0.1, start=0.5),
            Source(mix[1].samples, 0.14, start=0.5),
        ]
    checkpoint = out / f"{name}.checkpoint.pt"
    fit_detector(network, info, mix, schedule, checkpoint, training_device("auto"), batch, crop_px, doubt=0.3)
    save_weights(out / f"{name}.first.safetensors", network, info)


def second_stage(name: str, data: Path, out: Path) -> None:
    """More real plants and more varied leaves, with the full pull against naming an unknown cause."""
    network, info = load_weights(out / f"{name}.first.safetensors")
    (squares, schedule), (batch, crop_px) = SECOND_STAGE[name], RECIPES[name][3:]
    potato = sources.potato(data, "train")
    mix = [
        Source(sources.varied_leaves(data, squares), 0.42),
        Source(sources.other_habits(data, squares // 4), 0.08),
        Source([sample.scaled(factor) for sample in potato for factor in (1, 1.15, 1.3)], 0.35),
        Source(sources.yellowed(potato), 0.02),
        Source(sources.seedlings(data), 0.02),
        Source(sources.clean_ground(data, "train"), 0.05),
        Source(sources.transplanted(data, 300), 0.06),
    ]
    checkpoint = out / f"{name}.second.checkpoint.pt"
    fit_detector(network, info, mix, schedule, checkpoint, training_device("auto"), batch, crop_px)
    save_weights(out / f"{name}.safetensors", network, info)


def main(name: str, data: Path, out: Path) -> None:
    if not (out / f"{name}.first.safetensors").exists():
        first_stage(name, data, out)
    if name in SECOND_STAGE:
        second_stage(name, data, out)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
