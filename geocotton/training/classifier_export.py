"""Calibrating, scoring and exporting a classifier."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor, nn

from geocotton.conditions import UNCERTAIN
from geocotton.files import replacing
from geocotton.inference.classifier import (
    METADATA_KEY,
    OUTPUTS,
    Answer,
    ClassifierInfo,
    answer_at,
    prepare,
    probabilities,
    sureness,
)
from geocotton.networks.quantised import QuantisedConv
from geocotton.networks.rfcottnet import RFCottNet
from geocotton.training.leaf_data import Leaf
from geocotton.training.loop import as_batch
from geocotton.training.metrics import confusion_matrix, f1_scores
from geocotton.training.onnx_export import to_onnx, with_metadata

_EXIT_ACCURACY, _ANSWER_ACCURACY = 0.995, 0.985
"""Asked of the calibration photos: above what is hoped for on new ones."""


def exit_maps(network: RFCottNet, leaves: Sequence[Leaf], side_px: int) -> list[np.ndarray]:
    """Each exit's ``[n, C + 1, h, w]`` logit maps."""
    batches = []
    with torch.no_grad():
        for start in range(0, len(leaves), 16):
            pictures = [prepare(leaf.image, side_px) for leaf in leaves[start : start + 16]]
            batches.append(network.eval()(as_batch(pictures, torch.device("cpu")))[:3])
    return [torch.cat(maps).numpy() for maps in zip(*batches, strict=True)]


def answers_from(maps: list[np.ndarray], info: ClassifierInfo) -> list[Answer]:
    """What the deployed model would answer, given every exit's maps."""
    return [
        next(filter(None, (answer_at(stage, own, info) for stage, own in enumerate(photo))))
        for photo in zip(*maps, strict=True)
    ]


def calibrate(network: RFCottNet, info: ClassifierInfo, leaves: Sequence[Leaf]) -> ClassifierInfo:
    """Fit a temperature for each exit, then the thresholds, on photos that were not trained on."""
    maps = exit_maps(network, leaves, info.input_px)
    labels = np.array([info.classes.index(leaf.label) for leaf in leaves])
    temperatures, thresholds, left = [], [], np.ones(len(leaves), bool)
    for logits in (own.mean((2, 3)) for own in maps):

        def surprise(temperature: float, logits: np.ndarray = logits) -> float:
            return -np.log(probabilities(logits, temperature)[np.arange(len(labels)), labels] + 1e-9).mean()

        temperatures.append(float(minimize_scalar(surprise, bounds=(0.5, 4), method="bounded").x))
        sure = sureness(probabilities(logits, temperatures[-1]), info.rule)
        thresholds.append(
            _lowest_threshold(sure[left], (logits.argmax(1) == labels)[left], _EXIT_ACCURACY, 0.95)
        )
        left &= sure < thresholds[-1]
    info = info.model_copy(
        update={"temperatures": tuple(temperatures), "exit_thresholds": tuple(thresholds[:2])}
    )
    answers = answers_from(maps, info)
    right = np.array([answer.best_guess == leaf.label for answer, leaf in zip(answers, leaves, strict=True)])
    threshold = _lowest_threshold(
        np.array([answer.confidence for answer in answers]), right, _ANSWER_ACCURACY, 0.8
    )
    # Label smoothing crowds sure answers just under 1, where one wrong label would silence most of them.
    return info.model_copy(update={"answer_threshold": min(threshold, 0.95)})


def _lowest_threshold(sure: np.ndarray, right: np.ndarray, accuracy: float, floor: float) -> float:
    """The lowest, down to ``floor``, above which answers are right that often; over 1 if there is none."""
    order = np.argsort(-sure)
    good = np.flatnonzero(np.cumsum(right[order]) >= accuracy * np.arange(1, len(order) + 1))
    return max(float(sure[order[good[-1]]]), floor) if len(good) else 1.01


@dataclass(frozen=True)
class ClassifierScores:
    accuracy: float
    macro_f1: float
    """These two are of the best guess, whether or not the model abstains."""
    f1: dict[str, float]
    confusion: dict[str, dict[str, int]]
    answered: float
    right_when_answered: float | None
    exits: list[float]
    unknown_abstained: float | None
    """The share of photos of other conditions for which the answer was ``uncertain``."""
    photos: int


def score_classifier(
    leaves: Sequence[Leaf], answers: Sequence[Answer], info: ClassifierInfo
) -> ClassifierScores:
    pairs = [(leaf.label, answer) for leaf, answer in zip(leaves, answers, strict=True)]
    known = [(label, answer) for label, answer in pairs if label in info.classes]
    unknown = [answer.condition == UNCERTAIN for label, answer in pairs if label not in info.classes]
    given = [answer.condition == label for label, answer in known if answer.condition != UNCERTAIN]
    matrix = confusion_matrix([(label, answer.best_guess) for label, answer in known])
    f1, count = f1_scores(matrix), max(len(known), 1)
    return ClassifierScores(
        accuracy=sum(label == answer.best_guess for label, answer in known) / count,
        macro_f1=sum(f1.values()) / max(len(f1), 1),
        f1=f1,
        confusion=matrix,
        answered=len(given) / count,
        right_when_answered=float(np.mean(given)) if given else None,
        exits=[sum(answer.exit == number for _, answer in known) / count for number in (1, 2, 3)],
        unknown_abstained=float(np.mean(unknown)) if unknown else None,
        photos=len(known),
    )


class _Deployed(nn.Module):
    def __init__(self, network: RFCottNet) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).cpu().eval()
        for layer in self.network.modules():
            if isinstance(layer, QuantisedConv):
                layer.freeze()

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        return self.network(rgb)[: len(OUTPUTS)]


def write_classifier(path: Path, network: RFCottNet, info: ClassifierInfo) -> None:
    """One ONNX file: INT8 if the network is quantised, else float."""
    model = to_onnx(_Deployed(network), torch.zeros(1, 3, info.input_px, info.input_px), OUTPUTS)
    with replacing(path) as draft:
        draft.write_bytes(with_metadata(model, {METADATA_KEY: info.model_dump_json()}))
