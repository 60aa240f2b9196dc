"""The recipe of the bundled detectors: python models/train_detector.py NAME DATA OUT.

Train cottonet-n first: cottonet-s starts from its pyramid and head.
"""

import logging
import sys
from dataclasses import replace
from pathlib import Path

import sources
import torch

from geocotton.conditions import AERIAL_CONDITIONS
from geocotton.inference.model_file import DetectorInfo
from geocotton.networks.cottonet import ARCHITECTURES, CottoNet, load_weights, save_weights
from geocotton.training.detector_fit import Source, fit_anchors, fit_detector, graft
from geocotton.training.loop import Schedule, training_device

# name: architecture, simulated squares, schedule, batch, crop side
RECIPES = {
    "cottonet-n": ("cottonet-n", 700, Schedule(19_000, learning_rate=4e-3, weight_decay=0.03), 16, 192),
    "cottonet-s": ("cottonet-s", 250, Schedule(1500, learning_rate=5e-4, weight_decay=0.03), 8, 160),
    # Never sees a real box: a fair starting point for measuring what fine-tuning gives.
    "simulated-only": ("cottonet-n", 120, Schedule(1000, learning_rate=4e-3, weight_decay=0.03), 16, 192),
}


def main(name: str, data: Path, out: Path) -> None:
    architecture, squares, schedule, batch, crop_px = RECIPES[name]
    mix = [
        Source(sources.simulated(data, "train", squares), 0.24),
        Source(sources.varied_leaves(data, squares), 0.28),
    ]
    if name != "simulated-only":
        potato = sources.potato(data, "train")
        mix += [
            Source([sample.scaled(factor) for sample in potato for factor in (1, 1.15, 1.3)], 0.33),
            Source(sources.yellowed(potato), 0.02),
            Source(sources.seedlings(data), 0.025),
            Source(sources.clean_ground(data, "train"), 0.05),
            # Harder cases join once plants can be found at all.
            Source(sources.other_habits(data, squares // 3), 0.1, start=0.3),
            Source(sources.transplanted(data, 300), 0.06, start=0.3),
        ]
    info = DetectorInfo(name=name, classes=AERIAL_CONDITIONS, resolution_cm=1, exclusive_classes=True)
    torch.manual_seed(0)
    network = CottoNet(ARCHITECTURES[architecture], len(info.classes), pretrained=True)
    checkpoint, device = out / f"{name}.checkpoint.pt", training_device("auto")
    if name == "cottonet-s":
        donor, warming = (
            load_weights(out / "cottonet-n.safetensors")[0],
            Schedule(400, learning_rate=2e-3, seed=1),
        )
        graft(network, donor, mix, warming, out / "graft.checkpoint.pt", device, batch, crop_px)
    else:
        fit_anchors(network, mix[:5])
    fit_detector(network, info, mix, schedule, checkpoint, device, batch, crop_px)
    if name == "cottonet-s":  # a second cycle of the learning rate
        again = replace(schedule, seed=2)
        fit_detector(network, info, mix, again, out / "again.checkpoint.pt", device, batch, crop_px)
    save_weights(out / f"{name}.safetensors", network, info)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
