"""Train the bundled classifiers and their folds: python models/train_classifier.py DATA OUT.

Then run export_classifier.py. An interrupted run resumes from the checkpoints in OUT.
"""

import logging
import multiprocessing
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from classifier_folds import FOLDS, Fold, read_photos, read_scenery, roles
from classifier_teacher import DinoTeacher, MobileTeacher, distil, fit_teacher

from geocotton.inference.classifier import ClassifierInfo
from geocotton.networks.rfcottnet import ClassifierArchitecture, RFCottNet, load_classifier, save_classifier
from geocotton.training.classifier_fit import fit_classifier
from geocotton.training.leaf_augment import Subject
from geocotton.training.leaf_batches import LeafBatches, subjects_of
from geocotton.training.leaf_data import Leaf
from geocotton.training.loop import Schedule, training_device

TUNING, TUNING_BATCH = Schedule(1400, None, 4e-4, 0.03), 96
ROUNDING = Schedule(150, None, 3e-5, 0, seed=1)
TEACHING, TEACHING_BATCH = Schedule(244, None, 4e-5, 0.05, warm_up=0.1), 96
DISTILLING, DISTILLING_BATCH = Schedule(438, None, 2e-3, 0.03), 256
POLISHING, POLISHING_BATCH = Schedule(6000, None, 3e-3, 0.03, seed=2, optimiser="muon"), 48
PAPER_ROUNDING = Schedule(14, None, 3e-5, 0, seed=3)
PAPER_PX = 192


@dataclass(frozen=True)
class Photos:
    leaves: list[Leaf]
    subjects: list[Subject]
    scenery: list[np.ndarray]

    def for_training(self, fold: Fold) -> tuple[tuple[str, ...], LeafBatches]:
        chosen = np.flatnonzero(roles(self.leaves, fold) == "train")
        leaves, subjects = [self.leaves[i] for i in chosen], [self.subjects[i] for i in chosen]
        classes = tuple(sorted({leaf.label for leaf in leaves}))
        return classes, LeafBatches(leaves, subjects, classes, training_device("auto"), self.scenery)


Job = Callable[[str, Photos, Path], None]


def tune_mobilenet(name: str, photos: Photos, out: Path) -> None:
    classes, batches = photos.for_training(FOLDS.get(name, Fold()))
    info = ClassifierInfo(name=name, classes=classes)
    network = RFCottNet(ClassifierArchitecture(backbone="mobilenetv3"), len(classes), pretrained=True)
    fit_classifier(network, info, batches, TUNING, out / f"{name}.float.pt", TUNING_BATCH)
    save_classifier(out / f"{name}.float.safetensors", network, info, half=True)
    network.quantise()
    fit_classifier(network, info, batches, ROUNDING, out / f"{name}.int8.pt", TUNING_BATCH)
    save_classifier(out / f"{name}.int8.safetensors", network, info)


def distil_mobilevit(name: str, photos: Photos, out: Path) -> None:
    classes, batches = photos.for_training(Fold())
    info = ClassifierInfo(name=name, classes=classes, input_px=PAPER_PX)
    teacher = DinoTeacher(len(classes))
    fit_teacher(teacher, batches, TEACHING, out / "teacher.pt", TEACHING_BATCH)
    network = RFCottNet(ClassifierArchitecture(backbone="mobilevitv2"), len(classes))
    distil(network, teacher, info, batches, DISTILLING, out / f"{name}.float.pt", DISTILLING_BATCH)
    save_classifier(out / f"{name}.rough.safetensors", network, info, half=True)


def polish_mobilevit(name: str, photos: Photos, out: Path) -> None:
    _, batches = photos.for_training(Fold())
    network, info = load_classifier(out / f"{name}.rough.safetensors")
    teacher = MobileTeacher(load_classifier(out / "rf-cott-net-m.float.safetensors")[0])
    # The layers down to stride 4 have learnt enough, and are two fifths of the cost.
    network.stages[0][:3].requires_grad_(False)
    distil(
        network,
        teacher,
        info,
        batches,
        POLISHING,
        out / f"{name}.polish.pt",
        POLISHING_BATCH,
        plain_from=0.6,
    )
    save_classifier(out / f"{name}.float.safetensors", network, info, half=True)
    network.quantise()
    distil(
        network,
        teacher,
        info,
        batches,
        PAPER_ROUNDING,
        out / f"{name}.int8.pt",
        POLISHING_BATCH,
        plain_from=0,
    )
    save_classifier(out / f"{name}.int8.safetensors", network, info)


def train(job: Job, name: str, photos: Photos, out: Path) -> None:
    logging.basicConfig(level=logging.INFO, format=f"{name}: %(message)s", force=True)
    torch.manual_seed(0)
    job(name, photos, out)


def train_all(jobs: list[tuple[Job, str]], photos: Photos, out: Path) -> None:
    """Side by side on a GPU, and otherwise in turn."""
    # Unlike is_available, device_count leaves CUDA unstarted, which a fork needs.
    if not torch.cuda.device_count():
        for job, name in jobs:
            train(job, name, photos, out)
        return
    fork = multiprocessing.get_context("fork")
    processes = [fork.Process(target=train, args=(job, name, photos, out)) for job, name in jobs]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    if any(process.exitcode for process in processes):
        sys.exit("A training failed: see its error above.")


def main(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(0)  # its threads would not survive a fork
    leaves = read_photos(data)
    photos = Photos(leaves, subjects_of(leaves, os.cpu_count() or 1), read_scenery(data))
    mobilenets: list[tuple[Job, str]] = [(tune_mobilenet, name) for name in ("rf-cott-net-m", *FOLDS)]
    train_all([(distil_mobilevit, "rf-cott-net"), *mobilenets], photos, out)
    train_all([(polish_mobilevit, "rf-cott-net")], photos, out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
