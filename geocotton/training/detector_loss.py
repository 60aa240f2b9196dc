"""CottoNet's losses (equations 18 to 24 of its paper), and which predictions answer for a plant."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from geocotton.networks.cottonet import CENTRE_REACH

BOX_WEIGHT, OBJECT_WEIGHT, CLASS_WEIGHT = 2.0, 1.0, 2.0
DOUBT = 1.5
"""How hard a plant with a partial label is pulled toward an even spread over its causes."""
_PREDICTIONS_PER_PLANT = 6


@dataclass(frozen=True)
class Targets:
    """The plants of a batch of pictures, all in one list."""

    picture: Tensor
    boxes: Tensor
    """``[n, 4]`` centre x, centre y, width, height in pixels."""
    allowed: Tensor
    """``[n, C]`` bool: the classes that each label accepts."""
    boxed: Tensor
    """``[B]`` bool: False for pictures known only to hold no sick plant."""


def iou(a: Tensor, b: Tensor) -> Tensor:
    """IoU of broadcastable ``[..., 4]`` boxes given as centre and size."""
    low = torch.maximum(a[..., :2] - a[..., 2:] / 2, b[..., :2] - b[..., 2:] / 2)
    high = torch.minimum(a[..., :2] + a[..., 2:] / 2, b[..., :2] + b[..., 2:] / 2)
    width, height = (high - low).clamp(min=0).unbind(-1)
    shared = width * height
    return shared / (a[..., 2] * a[..., 3] + b[..., 2] * b[..., 3] - shared + 1e-9)


def ciou_loss(a: Tensor, b: Tensor) -> Tensor:
    """Complete-IoU loss of each pair of ``[n, 4]`` boxes."""
    low = torch.minimum(a[:, :2] - a[:, 2:] / 2, b[:, :2] - b[:, 2:] / 2)
    high = torch.maximum(a[:, :2] + a[:, 2:] / 2, b[:, :2] + b[:, 2:] / 2)
    distance = (a[:, :2] - b[:, :2]).square().sum(1) / ((high - low).square().sum(1) + 1e-9)
    aspect = (torch.atan2(a[:, 2], a[:, 3] + 1e-6) - torch.atan2(b[:, 2], b[:, 3])).square() * 4 / math.pi**2
    overlap = iou(a, b)
    balance = (aspect / (1 - overlap + aspect + 1e-9)).detach()
    return 1 - overlap + distance + balance * aspect


def focal_tversky_loss(
    predicted: Tensor, truth: Tensor, alpha: float = 0.7, beta: float = 0.3, gamma: float = 4 / 3
) -> Tensor:
    """Summed over classes, from ``[n, C]`` probabilities. Misses cost ``alpha``, false alarms ``beta``."""
    hits = (predicted * truth).sum(0)
    misses, false_alarms = truth.sum(0) - hits, predicted.sum(0) - hits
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
def assign(boxes: Tensor, objectness: Tensor, grid: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    """Pairs of (plant, prediction): the best few near each plant's centre, one plant to a prediction."""
    offset = torch.maximum((targets.boxes[:, :1] - grid[0]).abs(), (targets.boxes[:, 1:2] - grid[1]).abs())
    plant, cell = (offset < 0.75 * CENTRE_REACH * grid[2]).nonzero().unbind(1)
    picture, truth = targets.picture[plant], targets.boxes[plant]
    inside = ((truth[:, :2] - grid[:2, cell].T).abs() < (truth[:, 2:] / 2).clamp(min=4.01)).all(1)
    fit = iou(boxes[picture, cell], truth) ** 4 * objectness[picture, cell].sigmoid().sqrt() * inside
    best, cell = offset.zero_().index_put_((plant, cell), fit).topk(_PREDICTIONS_PER_PLANT, 1)
    slot = targets.picture[:, None] * grid.shape[1] + cell
    claim = best.new_zeros(objectness.numel()).scatter_reduce(0, slot.flatten(), best.flatten(), "amax")
    plant, rank = ((best == claim[slot]) & (best > 0.1 * best[:, :1])).nonzero().unbind(1)
    return plant, cell[plant, rank]


def detector_loss(
    prediction: tuple[Tensor, Tensor, Tensor, Tensor],
    targets: Targets,
    healthy: int | None,
    paper: bool = False,
    doubt: float = DOUBT,
) -> dict[str, Tensor]:
    """The weighted box, objectness and class terms.

    With ``paper`` they are exactly the paper's. Otherwise objectness aims at the box's IoU, so that
    scores rank boxes, and cross-entropy joins Focal Tversky, whose gradient fades when it is wrong.
    """
    boxes, objectness, logits = (part.transpose(1, 2) for part in prediction[:3])
    objectness = objectness[..., 0]
    plant, cell = assign(boxes, objectness, prediction[3], targets)
    picture, count = targets.picture[plant], max(len(plant), 1)
    found, truth = boxes[picture, cell], targets.boxes[plant]

    wanted = torch.zeros_like(objectness)
    wanted[picture, cell] = 1.0 if paper else iou(found.detach(), truth)
    object_loss = functional.binary_cross_entropy_with_logits(
        objectness[targets.boxed], wanted[targets.boxed], reduction="sum"
    )

    log_p = logits[picture, cell].log_softmax(1)
    allowed = targets.allowed[plant]
    # A partial label accepts whichever of its classes the network favours.
    accepted = log_p.masked_fill(~allowed, -1e4)
    class_loss = focal_tversky_loss(log_p.exp(), accepted.detach().softmax(1))
    if not paper:
        # The pull toward an even spread keeps a plant of unknown cause from getting a name.
        spread = -(accepted.log_softmax(1) * allowed).sum(1) / allowed.sum(1) - allowed.sum(1).log()
        entropy = (doubt * spread - accepted.logsumexp(1)).sum() / count
        class_loss = (class_loss / logits.shape[2] + entropy) / 2
    if healthy is not None and not targets.boxed.all():
        plants = objectness[~targets.boxed].detach().sigmoid()
        surprise = -logits[~targets.boxed].log_softmax(2)[..., healthy]
        class_loss = class_loss + 0.5 * (plants * (plants > 0.05) * surprise).sum() / max(count, 100)
    return {
        "box": BOX_WEIGHT * ciou_loss(found, truth).sum() / count,
        "objectness": OBJECT_WEIGHT * object_loss / count,
        "class": CLASS_WEIGHT * class_loss,
    }
