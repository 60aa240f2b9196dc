"""Scores of a detector or a classifier against labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geocotton.conditions import HEALTHY, STRESS
from geocotton.inference.detector import diagnose, plant_scores
from geocotton.inference.model_file import DetectorInfo
from geocotton.training.samples import Sample

NOTHING = "(none)"
Prediction = tuple[np.ndarray, np.ndarray]
"""One picture's boxes ``[n, 4]`` and class scores ``[n, C]``."""


def box_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """``[len(a), len(b)]`` from boxes given as left, top, right, bottom."""
    shared = (np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])).clip(0).prod(2)
    return shared / (
        (a[:, None, 2:] - a[:, None, :2]).prod(2) + (b[:, 2:] - b[:, :2]).prod(1) - shared + 1e-12
    )


def match(boxes: np.ndarray, scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The label that each box finds, or -1: surest first, at IoU 0.5, and each label only once."""
    found = np.full(len(boxes), -1)
    if len(truth):
        iou = box_iou(boxes, truth)
        for index in np.argsort(-scores, kind="stable"):
            best = int(iou[index].argmax())
            if iou[index, best] >= 0.5:
                found[index], iou[:, best] = best, 0
    return found


def average_precision(scores: np.ndarray, hits: np.ndarray, labels: int) -> float:
    """COCO's mean of the precision at 101 levels of recall."""
    found = np.cumsum(hits[np.argsort(-scores, kind="stable")])
    precision = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
    return float(np.append(precision, 0)[np.searchsorted(found / labels, np.linspace(0, 1, 101))].mean())


def confusion_matrix(pairs: Sequence[tuple[str, str]]) -> dict[str, dict[str, int]]:
    """Counts by true name, then predicted name."""
    names = sorted({name for pair in pairs for name in pair})
    matrix = {truth: dict.fromkeys(names, 0) for truth in names}
    for truth, predicted in pairs:
        matrix[truth][predicted] += 1
    return matrix


def f1_scores(matrix: dict[str, dict[str, int]]) -> dict[str, float]:
    """For each class that has labels."""
    labelled = [name for name, row in matrix.items() if name != NOTHING and any(row.values())]
    return {
        n: 2 * matrix[n][n] / (sum(matrix[n].values()) + sum(row[n] for row in matrix.values()))
        for n in labelled
    }


@dataclass(frozen=True)
class DetectorScores:
    map50: float
    ap50: dict[str, float]
    f1: dict[str, float]
    confusion: dict[str, dict[str, int]]
    early_detection: float | None
    """The paper's EDA: early plants found at IoU 0.5 with the right class. None without stages."""
    sick_flagged: float | None
    healthy_left_alone: float | None
    """These two go by plant: it is flagged if the box that overlaps it most is symptomatic."""
    labels: int


def score_detector(
    samples: Sequence[Sample], predictions: Sequence[Prediction], info: DetectorInfo
) -> DetectorScores:
    """``predictions`` should reach far below the model's own confidence, which F1 and the matrix apply.

    Where labels say only ``stress`` for every sick plant, any disease counts as that. Where they
    also name diseases, a ``stress`` plant counts neither for nor against a disease.
    """
    names = sorted({name for sample in samples for name in sample.names})
    causes = [i for i, name in enumerate(info.classes) if name != HEALTHY]
    partial = STRESS in names and STRESS not in info.classes
    pooled = partial and set(names) <= {HEALTHY, STRESS}
    ap50 = {}
    for name in (name for name in names if pooled or not (partial and name == STRESS)):
        columns = (
            causes if pooled and name == STRESS else [i for i, own in enumerate(info.classes) if own == name]
        )
        scores, hits = [], []
        for sample, (boxes, classes) in zip(samples, predictions, strict=True):
            score = plant_scores(classes[:, columns], info)
            hit = match(boxes, score, sample.boxes[sample.names == name]) >= 0
            excused = (box_iou(boxes, sample.boxes[sample.names == STRESS]) >= 0.5).any(1) & (
                partial and name not in (HEALTHY, STRESS)
            )
            counts = (score > 1e-3) & (hit | ~excused)
            scores.append(score[counts])
            hits.append(hit[counts])
        ap50[name] = average_precision(
            np.concatenate(scores), np.concatenate(hits), sum((s.names == name).sum() for s in samples)
        )

    pairs: list[tuple[str, str]] = []
    early: list[bool] = []
    flags: list[tuple[bool, bool]] = []
    for sample, (boxes, classes) in zip(samples, predictions, strict=True):
        score = plant_scores(classes, info)
        sure = score >= info.confidence
        called = diagnose(classes[sure], info)[0]
        if pooled:
            called[called != HEALTHY] = STRESS
        found = match(boxes[sure], score[sure], sample.boxes)
        answer = np.full(len(sample.names), NOTHING, object)
        answer[found[found >= 0]] = called[found >= 0]
        answer[partial & (sample.names == STRESS) & ~np.isin(answer, [HEALTHY, NOTHING])] = STRESS
        pairs += [*zip(sample.names, answer, strict=True), *((NOTHING, name) for name in called[found < 0])]
        early += [] if sample.early is None else (answer == sample.names)[sample.early].tolist()
        overlap = np.column_stack([np.full(len(sample.boxes), 0.1), box_iou(sample.boxes, boxes[sure])])
        flags += zip(
            sample.names != HEALTHY, np.append(False, called != HEALTHY)[overlap.argmax(1)], strict=True
        )

    matrix = confusion_matrix(pairs)
    return DetectorScores(
        map50=float(np.mean(list(ap50.values()))) if ap50 else 0.0,
        ap50=ap50,
        f1=f1_scores(matrix),
        confusion=matrix,
        early_detection=_mean(early),
        sick_flagged=_mean([flagged for sick, flagged in flags if sick]),
        healthy_left_alone=_mean([not flagged for sick, flagged in flags if not sick]),
        labels=len(flags),
    )


def _mean(values: list) -> float | None:
    return float(np.mean(values)) if values else None
