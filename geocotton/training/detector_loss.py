"""CottoNet's losses (equations 18 to 24 of its paper), and which predictions answer for a plant.

No shape here depends on a tensor's values, so a training step never waits for the GPU.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from geocotton.networks.cottonet import STRIDES
from geocotton.training.samples import Sample, allowed_classes

BOX_WEIGHT, OBJECT_WEIGHT, CLASS_WEIGHT = 2.0, 1.0, 2.0
DOUBT = 0.5
"""How hard a plant with a partial label is pulled toward an even spread over its causes."""
_NAMING_WEIGHT = 0.4
_TWIN_WEIGHT = 4.0
_PREDICTIONS_PER_PLANT = 6
_WIDEST_STRIDES = 4.5
"""A plant wider than this is left to the coarser levels, which give far fewer boxes to sort through."""


class Targets(NamedTuple):
    """The plants of a batch of pictures, all in one list."""

    boxes: Tensor
    """``[n, 4]`` centre x, centre y, width, height in pixels."""
    allowed: Tensor
    """``[n, C]`` bool: the classes that each label accepts."""
    nearby: Tensor
    """``[n, K]``: the predictions round each plant's centre, numbered through the whole batch."""
    eligible: Tensor
    """``[n, K]`` bool: which of them may answer for it."""
    weights: Tensor
    """``[n]``: how much each label counts."""


def targets_of(pictures: Sequence[Sample], classes: Sequence[str], anchors_per_level: int) -> Targets:
    """The labels of equal, square ``pictures``, with the 3 x 3 cells round each plant on every level."""
    corners = np.vstack([picture.boxes for picture in pictures]).astype(np.float32)
    centres, sizes = (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]
    steps = np.indices((3, 3), np.int32).reshape(2, 1, 9) - 1
    nearby, eligible, first = [], [], 0
    for stride in np.repeat(STRIDES, anchors_per_level).tolist():
        across = len(pictures[0].image) // stride
        cells = (centres.T[..., None] // stride).astype(np.int32) + steps
        offset = np.abs((cells + 0.5) * stride - centres.T[..., None])
        inside = (offset < np.maximum(sizes.T[..., None] / 2, 4.01)) & (cells >= 0) & (cells < across)
        suited = (sizes.min(1) < _WIDEST_STRIDES * stride) | (stride == STRIDES[-1])
        column, row = cells.clip(0, across - 1)
        nearby.append(first + row * across + column)
        eligible.append(inside.all(0) & suited[:, None])
        first += across**2
    owner = np.repeat(np.arange(len(pictures)), [len(picture.boxes) for picture in pictures])
    arrays = (
        np.hstack([centres, sizes]),
        allowed_classes(np.concatenate([picture.names for picture in pictures]), classes),
        np.hstack(nearby) + first * owner[:, None].astype(np.int64),
        np.hstack(eligible),
        np.concatenate([_label_weights(picture.boxes) for picture in pictures]),
    )
    return Targets(*(torch.from_numpy(array) for array in arrays))


def _label_weights(corners: np.ndarray) -> np.ndarray:
    """1 for a plant that stands alone, and less for a box that holds the centres of others.

    Otherwise the many overlapping boxes of a closed canopy drown out separate plants.
    """
    x, y = (corners[:, :2] + corners[:, 2:]).T / 2
    left, top, right, bottom = corners.T[..., None]
    held = ((left <= x) & (x <= right) & (top <= y) & (y <= bottom)).sum(1)
    return held.astype(np.float32) ** -0.5


def iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU of broadcastable ``[..., 4]`` boxes given as centre and size."""
    low = torch.maximum(a[..., :2] - a[..., 2:] / 2, b[..., :2] - b[..., 2:] / 2)
    high = torch.minimum(a[..., :2] + a[..., 2:] / 2, b[..., :2] + b[..., 2:] / 2)
    width, height = (high - low).clamp(min=0).unbind(-1)
    shared = width * height
    return shared / (a[..., 2] * a[..., 3] + b[..., 2] * b[..., 3] - shared + 1e-9)


def ciou_loss(a: Tensor, b: Tensor) -> Tensor:
    """Complete-IoU loss of each pair of ``[n, 4]`` boxes. torchvision's is NaN for a vanishing box."""
    low = torch.minimum(a[:, :2] - a[:, 2:] / 2, b[:, :2] - b[:, 2:] / 2)
    high = torch.maximum(a[:, :2] + a[:, 2:] / 2, b[:, :2] + b[:, 2:] / 2)
    distance = (a[:, :2] - b[:, :2]).square().sum(1) / ((high - low).square().sum(1) + 1e-9)
    aspect = (torch.atan2(a[:, 2], a[:, 3] + 1e-6) - torch.atan2(b[:, 2], b[:, 3])).square() * 4 / math.pi**2
    overlap = iou(a, b)
    balance = (aspect / (1 - overlap + aspect + 1e-9)).detach()
    return 1 - overlap + distance + balance * aspect


def focal_tversky_loss(
    predicted: Tensor,
    truth: Tensor,
    weights: Tensor,
    alpha: float = 0.7,
    beta: float = 0.3,
    gamma: float = 4 / 3,
) -> Tensor:
    """Summed over classes, from ``[n, C]`` probabilities. Misses cost ``alpha``, false alarms ``beta``."""
    hits, true, called = ((weights[:, None] * own).sum(0) for own in (predicted * truth, truth, predicted))
    misses, false_alarms = true - hits, called - hits
    index = (hits + 1) / (hits + alpha * misses + beta * false_alarms + 1)
    return ((1 - index).clamp(min=1e-6) ** gamma).sum()


def kmeans_anchors(sizes: np.ndarray, count: int) -> np.ndarray:
    """``[count, 2]`` widths and heights, smallest first, by k-means with 1 - IoU as the distance."""
    by_area = sizes[np.argsort(sizes.prod(1))]
    anchors = by_area[((np.arange(count) + 0.5) / count * len(sizes)).astype(int)].astype(float)
    for _ in range(50):
        shared = np.minimum(sizes[:, None], anchors).prod(2)
        nearest = (shared / (sizes.prod(1)[:, None] + anchors.prod(1) - shared)).argmax(1)
        for k in np.unique(nearest):
            anchors[k] = sizes[nearest == k].mean(0)
    return anchors[np.argsort(anchors.prod(1))]


@torch.no_grad()
def assign(boxes: Tensor, objectness: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    """Each plant's best few predictions, and which of them answer for it: one plant to a prediction.

    ``boxes`` and ``objectness`` list the predictions of the whole batch. Both results are ``[n, k]``.
    """
    overlap = iou(boxes[targets.nearby], targets.boxes[:, None])
    fit = overlap**4 * objectness[targets.nearby].sigmoid().sqrt() * targets.eligible
    best, rank = fit.topk(_PREDICTIONS_PER_PLANT, 1)
    chosen = targets.nearby.gather(1, rank)
    claim = torch.zeros_like(objectness).scatter_reduce(0, chosen.flatten(), best.flatten(), "amax")
    return chosen, (best == claim[chosen]) & (best > 0.1 * best[:, :1])


def _naming_loss(log_p: Tensor, allowed: Tensor, weights: Tensor, healthy: int) -> Tensor:
    """Cross-entropy among the causes alone, over the plants that have one.

    They are few among the healthy. Counting them again teaches names, and makes no plant look sicker.
    """
    is_cause = torch.arange(log_p.shape[1], device=log_p.device) != healthy
    named = (allowed & is_cause & (allowed.sum(1, keepdim=True) == 1)) * weights[:, None]
    return -(log_p.masked_fill(~is_cause, -1e4).log_softmax(1) * named).sum() / named.sum().clamp(min=20)


def detector_loss(
    prediction: tuple[Tensor, Tensor, Tensor],
    targets: Targets,
    healthy: int | None,
    paper: bool = False,
    doubt: float = DOUBT,
) -> dict[str, Tensor]:
    """The weighted box, objectness and class terms.

    With ``paper`` they are exactly the paper's. Otherwise objectness aims at the box's IoU, so that
    scores rank boxes, and cross-entropy joins Focal Tversky, whose gradient fades when it is wrong.
    """
    boxes, objectness, logits = (part.transpose(1, 2).flatten(0, 1) for part in prediction)
    objectness = objectness[:, 0]
    chosen, answers = (part.flatten() for part in assign(boxes, objectness, targets))
    weights = answers * (1.0 if paper else targets.weights.repeat_interleave(_PREDICTIONS_PER_PLANT))
    total_weight = weights.sum().clamp(min=1)
    found = boxes.index_select(0, chosen)
    truth = targets.boxes.repeat_interleave(_PREDICTIONS_PER_PLANT, 0)
    allowed = targets.allowed.repeat_interleave(_PREDICTIONS_PER_PLANT, 0)

    aim = answers.float() if paper else answers * iou(found.detach(), truth)
    wanted = torch.zeros_like(objectness).scatter_reduce(0, chosen, aim, "amax")
    object_loss = functional.binary_cross_entropy_with_logits(objectness, wanted, reduction="sum")

    log_p = logits.index_select(0, chosen).log_softmax(1)
    # A partial label accepts whichever of its classes the network favours.
    accepted = log_p.masked_fill(~allowed, -1e4)
    class_loss = focal_tversky_loss(log_p.exp(), accepted.detach().softmax(1), weights)
    if not paper:
        # The pull toward an even spread keeps a plant of unknown cause from getting a name.
        spread = -(accepted.log_softmax(1) * allowed).sum(1) / allowed.sum(1) - allowed.sum(1).log()
        entropy = ((doubt * spread - accepted.logsumexp(1)) * weights).sum() / total_weight
        class_loss = (class_loss / logits.shape[1] + entropy) / 2
        if healthy is not None and logits.shape[1] > 2:
            class_loss = class_loss + _NAMING_WEIGHT * _naming_loss(log_p, allowed, weights, healthy)
    return {
        "box": BOX_WEIGHT * (ciou_loss(found, truth) * weights).sum() / total_weight,
        "objectness": OBJECT_WEIGHT * object_loss / answers.sum().clamp(min=1),
        "class": CLASS_WEIGHT * class_loss,
    }


def twin_loss(prediction: tuple[Tensor, Tensor, Tensor]) -> Tensor:
    """How far the two halves of a batch, which show the same ground, disagree on its plants and their size.

    Where labels leave that open, it would otherwise hang on sharpness, and so would the count.
    """
    boxes, objectness, _ = prediction
    (sure, twin_sure), (size, twin_size) = objectness.sigmoid().chunk(2), (boxes[:, 2:] + 1).log().chunk(2)
    plants = ((sure + twin_sure) / 2).detach()
    gaps = (sure - twin_sure).square().sum() + (plants * (size - twin_size).abs()).sum() / 2
    return _TWIN_WEIGHT * gaps / plants.sum().clamp(min=1)
