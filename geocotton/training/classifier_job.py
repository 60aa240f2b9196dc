"""Training, scoring and exporting a classifier on class folders."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from geocotton.errors import GeocottonError
from geocotton.files import drafts
from geocotton.inference.classifier import (
    SUFFIX,
    Answer,
    ClassifierFile,
    ClassifierInfo,
    classify_pictures,
    locate_classifier,
    prepare,
    read_classifier,
)
from geocotton.networks.rfcottnet import (
    BACKBONES,
    ClassifierArchitecture,
    RFCottNet,
    load_classifier,
    save_classifier,
)
from geocotton.settings import TrainClassifierSettings
from geocotton.training.classifier_export import (
    answers_from,
    calibrate,
    exit_maps,
    score_classifier,
    write_classifier,
)
from geocotton.training.classifier_fit import fit_classifier
from geocotton.training.detector_export import MAX_LOSS, LossyExport
from geocotton.training.figures import draw_answers, draw_curves
from geocotton.training.leaf_data import Leaf, learnable_classes, read_leaves, with_copies_grouped
from geocotton.training.loop import Schedule, training_device
from geocotton.training.splits import held_back

log = logging.getLogger(__name__)
_QAT_SHARE = 0.15


def split_off(leaves: Sequence[Leaf], share: float, seed: int) -> tuple[list[Leaf], list[Leaf]]:
    held = held_back([leaf.group for leaf in leaves], [[leaf.label] for leaf in leaves], share, seed)
    if not held.any():
        raise GeocottonError(
            "The photos are nearly all copies of each other, so none can be kept back. Add different photos."
        )
    return [leaf for leaf, own in zip(leaves, held, strict=True) if not own], [
        leaf for leaf, own in zip(leaves, held, strict=True) if own
    ]


def _splits(
    data: Sequence[Path], seed: int, classes: Sequence[str] = ()
) -> tuple[list[Leaf], list[Leaf], list[Leaf]]:
    """Training, calibration and validation photos. A near-copy of a held-back photo is never trained on."""
    leaves = with_copies_grouped([leaf for folder in data for leaf in read_leaves(folder)])
    reserved = {leaf.group for leaf in leaves if leaf.split in ("val", "test")}
    pool = [leaf for leaf in leaves if leaf.split in ("", "train") and leaf.group not in reserved]
    classes = classes or learnable_classes(pool)
    pool, validation = (
        [leaf for leaf in pool if leaf.label in classes],
        [leaf for leaf in leaves if leaf.split == "val"],
    )
    if not validation:
        pool, validation = split_off(pool, 0.15, seed)
    return *split_off(pool, 0.1, seed), validation


def _answers(
    model: ClassifierFile | tuple[RFCottNet, ClassifierInfo], leaves: Sequence[Leaf], device: str = "cpu"
) -> list[Answer]:
    if isinstance(model, ClassifierFile):
        return classify_pictures(model, [prepare(leaf.image, model.info.input_px) for leaf in leaves], device)
    return answers_from(exit_maps(model[0], leaves, model[1].input_px), model[1])


def train(
    data: Sequence[Path], name: str, files: Path, work: Path, settings: TrainClassifierSettings
) -> dict[str, Any]:
    """Write weights, ONNX files and pictures into ``files``, and return the old and new scores."""
    device = training_device(settings.device)
    training, calibration, validation = _splits(data, settings.seed)
    info = ClassifierInfo(
        name=name, classes=tuple(sorted({leaf.label for leaf in training})), rule=settings.exit_rule
    )
    log.info(
        "Training on %d photos of %s; %d are kept back.",
        len(training),
        ", ".join(info.classes),
        len(validation),
    )
    torch.manual_seed(settings.seed)
    network = _starting_network(settings.start, info.classes)
    old = read_classifier("default")
    scores: dict[str, Any] = {"old": asdict(score_classifier(validation, _answers(old, validation), info))}

    batch = settings.batch or 32
    minutes = settings.minutes and settings.minutes * (1 - 2 * _QAT_SHARE)
    schedule = Schedule(
        settings.epochs * max(len(training) // batch, 2),
        minutes,
        settings.learning_rate or 6e-4,
        0.03,
        seed=settings.seed,
    )
    history = fit_classifier(network, info, training, schedule, work / "checkpoint.pt", device, batch)
    info = calibrate(network, info, calibration)
    answers = _answers((network, info), validation)
    save_classifier(files / f"{name}.safetensors", network, info)
    draw_curves(files / "curves.png", history)
    draw_answers(files / "predictions.png", validation, answers)
    scores |= {"new": asdict(score_classifier(validation, answers, info)), "steps": len(history)}
    tuning = replace(
        schedule,
        steps=max(round(len(history) * _QAT_SHARE), 2),
        minutes=None,
        learning_rate=schedule.learning_rate / 8,
    )
    try:
        scores["exports"] = _export(
            network, info, (training, calibration, validation), tuning, files, work, device, batch
        )
    except LossyExport as refusal:
        log.warning(str(refusal))
        scores["exports"] = refusal.scores
    return scores


def _starting_network(start: str | Path, classes: tuple[str, ...]) -> RFCottNet:
    if start in BACKBONES:
        return RFCottNet(ClassifierArchitecture(backbone=start), len(classes), pretrained=True)  # type: ignore[arg-type]
    network, before = load_classifier(locate_classifier(start, ".safetensors"))
    network.reclass([before.classes.index(name) if name in before.classes else None for name in classes])
    return network


def _export(
    network: RFCottNet,
    info: ClassifierInfo,
    splits: tuple[list[Leaf], ...],
    tuning: Schedule,
    folder: Path,
    work: Path,
    device: torch.device,
    batch: int,
) -> dict[str, float]:
    """Write the float file, then the INT8 one if quantisation-aware training keeps it within a point."""
    training, calibration, validation = splits

    def accuracy(model: ClassifierFile | tuple[RFCottNet, ClassifierInfo]) -> float:
        return score_classifier(validation, _answers(model, validation), info).accuracy

    scores = {"torch": accuracy((network, info))}
    write_classifier(folder / f"{info.name}.float{SUFFIX}", network, info)
    scores["fp32"] = accuracy(read_classifier(folder / f"{info.name}.float{SUFFIX}"))
    network.quantise()
    fit_classifier(network, info, training, tuning, work / "quantised.pt", device, batch)
    with drafts(folder) as scratch:
        file = scratch / f"{info.name}{SUFFIX}"
        write_classifier(file, network, calibrate(network, info, calibration))
        scores["int8"] = accuracy(read_classifier(file))
        if scores["int8"] < scores["torch"] - MAX_LOSS:
            raise LossyExport(
                f"Not written: int8 ({scores['int8']:.3f}), more than one point of accuracy below the "
                f"trained weights ({scores['torch']:.3f}). Use {info.name}.float{SUFFIX}, or train longer.",
                scores,
            )
        file.replace(folder / file.name)
    return scores


def evaluate(model: str | Path, data: Sequence[Path], device: str) -> dict[str, Any]:
    loaded = load_classifier(Path(model)) if Path(model).suffix == ".safetensors" else read_classifier(model)
    leaves = [leaf for folder in data for leaf in read_leaves(folder)]
    split = next((name for name in ("test", "val") if any(leaf.split == name for leaf in leaves)), None)
    leaves = [leaf for leaf in leaves if split is None or leaf.split in (split, "other")]
    return asdict(
        score_classifier(
            leaves,
            _answers(loaded, leaves, device),
            loaded.info if isinstance(loaded, ClassifierFile) else loaded[1],
        )
    )


def export(weights: Path, data: Sequence[Path], folder: Path, work: Path) -> dict[str, float]:
    network, info = load_classifier(weights)
    splits = _splits(data, 0, info.classes)
    tuning = Schedule(2 * max(len(splits[0]) // 32, 2), learning_rate=8e-5)
    return _export(
        network,
        info.model_copy(update={"name": weights.stem}),
        splits,
        tuning,
        folder,
        work,
        training_device("auto"),
        32,
    )
