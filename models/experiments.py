"""Training experiments on real potato: python models/experiments.py ablation|few-boxes DATA OUT.

`few-boxes` starts from `train_detector.py simulated-only`, which has seen no real box.
"""

import sys
from pathlib import Path

import numpy as np
import sources
import torch

from geocotton.inference.model_file import DetectorInfo
from geocotton.networks.cottonet import Architecture, CottoNet, load_weights
from geocotton.training.detector_export import Candidate
from geocotton.training.detector_fit import MIXED_SHARE, Source, fit_anchors, fit_detector
from geocotton.training.loop import Schedule, training_device

INFO = DetectorInfo(classes=("healthy", "stress"), resolution_cm=1, exclusive_classes=True)
ABLATION = {
    "backbone only": Architecture(fpn=False, cam=False, sam=False, esem=False),
    "+ BiFPN": Architecture(cam=False, sam=False, esem=False),
    "+ BiFPN + CAM": Architecture(sam=False, esem=False),
    "+ BiFPN + CAM + SAM": Architecture(esem=False),
    "+ ESEM only": Architecture(fpn=False, cam=False, sam=False),
    "full": Architecture(),
    "full, the paper's losses": Architecture(),
}


def main(experiment: str, data: Path, out: Path) -> None:
    training, validation = sources.potato(data, "train"), sources.potato(data, "val")

    def report(label: str, network: CottoNet, samples: list, schedule: Schedule) -> None:
        fit_detector(
            network,
            INFO,
            [Source(samples, mixed_until=MIXED_SHARE)],
            schedule,
            out / f"{experiment}.pt",
            training_device("auto"),
            16,
            224,
            "paper" in label,
        )
        print(
            (f"{label}: mAP@50 {Candidate.of_network(network, INFO).score(validation).map50:.3f}"), flush=True
        )

    if experiment == "ablation":
        for label, architecture in ABLATION.items():
            torch.manual_seed(0)
            network = CottoNet(architecture, 2)
            fit_anchors(network, [Source(training)])
            report(label, network, training, Schedule(400, learning_rate=4e-3, weight_decay=0.03))
        return
    shuffled = [training[index] for index in np.random.default_rng(0).permutation(len(training))]
    few = shuffled[: np.searchsorted(np.cumsum([len(sample.names) for sample in shuffled]), 200, "right")]
    for samples, steps in ((few, 500), (training, 1200)):
        network, before = load_weights(out / "simulated-only.safetensors")
        network.reclass([0, before.classes.index("fusarium_wilt")])
        label = f"{sum(len(sample.names) for sample in samples)} boxes, {steps} steps"
        report(label, network, samples, Schedule(steps, learning_rate=2e-3, weight_decay=0.03))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
