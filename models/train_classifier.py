"""The recipe of the bundled classifiers: python models/train_classifier.py NAME DATA OUT.

Train rf-cott-net-m first: it teaches rf-cott-net.
"""

import logging
import sys
from pathlib import Path

import torch

from geocotton.inference.classifier import SUFFIX, ClassifierInfo
from geocotton.networks.rfcottnet import ClassifierArchitecture, RFCottNet, load_classifier, save_classifier
from geocotton.photos import at_most, find_photos, load_rgb
from geocotton.training.classifier_export import calibrate, write_classifier
from geocotton.training.classifier_fit import fit_classifier
from geocotton.training.classifier_job import split_off
from geocotton.training.leaf_data import learnable_classes, read_leaves, with_copies_grouped
from geocotton.training.loop import Schedule, training_device

# name: backbone, input side, float steps, learning rate, quantisation-aware steps
RECIPES = {
    "rf-cott-net-m": ("mobilenetv3", 224, 1600, 1.2e-3, 100),
    "rf-cott-net": ("mobilevitv2", 128, 900, 2e-3, 60),
    # Not bundled: measures how the recipe does on a source that it never saw.
    "without-karim": ("mobilenetv3", 192, 500, 6e-4, 0),
}


def main(name: str, data: Path, out: Path) -> None:
    backbone, side_px, steps, rate, qat_steps = RECIPES[name]
    leaves = [leaf for leaf in read_leaves(data / "leaves") if leaf.split == "train"]
    leaves = with_copies_grouped(
        [leaf for leaf in leaves if name != "without-karim" or leaf.source != "karim"]
    )
    info = ClassifierInfo(name=name, classes=learnable_classes(leaves), input_px=side_px)
    leaves = [leaf for leaf in leaves if leaf.label in info.classes]
    training, calibration = split_off(leaves, 0.1, seed=0)
    folders = ("aerial-seedlings/train", "flights/brighton")
    not_leaves = [at_most(load_rgb(photo), 640) for folder in folders for photo in find_photos(data / folder)]
    not_leaves += [load_rgb(photo) for photo in find_photos(data / "aerial-potato/train")[::12]]

    torch.manual_seed(0)
    teacher = (
        load_classifier(out / "rf-cott-net-m.float.safetensors")[0] if backbone == "mobilevitv2" else None
    )
    network = RFCottNet(
        ClassifierArchitecture(backbone=backbone), len(info.classes), pretrained=teacher is None
    )
    for form, schedule in (
        ("float", Schedule(steps, None, rate, 0.03)),
        ("int8", Schedule(qat_steps, None, rate / 12, 0, seed=1)),
    ):
        if not schedule.steps:
            break
        if form == "int8":
            network.quantise()
        checkpoint = out / f"{name}.{form}.checkpoint.pt"
        fit_classifier(
            network, info, training, schedule, checkpoint, training_device("auto"), 32, teacher, not_leaves
        )
        info = calibrate(network, info, calibration)
        save_classifier(out / f"{name}.{form}.safetensors", network, info, half=form == "float")
        write_classifier(out / f"{name}{'.float' if form == 'float' else ''}{SUFFIX}", network, info)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
