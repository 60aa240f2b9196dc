"""Fitting RF-Cott-Net: the joint loss of its exits, distillation, and quantisation-aware training."""

import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from geocotton.conditions import HEALTHY
from geocotton.inference.classifier import ClassifierInfo
from geocotton.networks.rfcottnet import RFCottNet
from geocotton.training.leaf_augment import cut_out, unanswerable, vary
from geocotton.training.leaf_data import Leaf
from geocotton.training.loop import Schedule, as_batch, fit

_UNANSWERABLE_SHARE = 0.08
_TEMPERATURE = 2.0


def joint_loss(maps: Sequence[Tensor], labels: Tensor, smoothing: float = 0.0) -> Tensor:
    """The sum of every exit's cross-entropy (equation 3 of the RF-Cott-Net paper)."""
    return torch.stack(
        [
            functional.cross_entropy(own.float().mean((2, 3)), labels, label_smoothing=smoothing)
            for own in maps
        ]
    ).sum()


def fit_classifier(
    network: RFCottNet,
    info: ClassifierInfo,
    leaves: Sequence[Leaf],
    schedule: Schedule,
    checkpoint: Path,
    device: torch.device,
    batch: int = 32,
    teacher: RFCottNet | None = None,
    not_leaves: Sequence[np.ndarray] = (),
) -> list[dict[str, float]]:
    """Train in place, on small pictures first. A quantised network trains at full size throughout.

    ``not_leaves`` are unlabelled pictures, used as backgrounds and as things to abstain on.
    """
    # Each source of each class is drawn by the root of its size, so that no big source sets the class's look.
    sizes = Counter((leaf.label, leaf.source) for leaf in leaves)
    chance = np.array([sizes[leaf.label, leaf.source] ** -0.4 for leaf in leaves])
    masks = [cut_out(leaf.image) for leaf in leaves]
    healthy = [
        leaf.image for leaf, mask in zip(leaves, masks, strict=True) if leaf.label == HEALTHY and mask is None
    ]
    scenery = [*healthy, *list(not_leaves) * (len(healthy) // max(len(not_leaves), 1))]
    pairs = zip(network.channels, teacher.channels, strict=True) if teacher else ()
    adapters = nn.ModuleList(nn.Conv2d(own, theirs, 1) for own, theirs in pairs)
    quantised = network.architecture.quantised
    if teacher:
        teacher.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def losses(rng: np.random.Generator, done: float) -> dict[str, Tensor]:
        size = info.input_px if quantised else 32 * round(info.input_px * min(0.6 + 0.6 * done, 1) / 32)
        pictures, labels = [], []
        for index in rng.choice(len(leaves), batch, p=chance / chance.sum()):
            spoilt = rng.random() < _UNANSWERABLE_SHARE
            image = leaves[index].image
            pictures.append(
                unanswerable(image, size, not_leaves, rng)
                if spoilt
                else vary(image, masks[index], size, scenery, rng)
            )
            labels.append(len(info.classes) if spoilt else info.classes.index(leaves[index].label))
        images = as_batch(pictures, device)
        outputs = network.train()(images)
        terms = {"labels": joint_loss(outputs[:3], torch.tensor(labels, device=device), 0.05)}
        if teacher:
            with torch.no_grad():
                taught = teacher(images)
            soft = (taught[2].float().mean((2, 3)) / _TEMPERATURE).softmax(1)
            terms["logits"] = (
                joint_loss([own / _TEMPERATURE for own in outputs[:3]], soft) * _TEMPERATURE**2 / 2
            )
            likeness = [
                functional.cosine_similarity(
                    adapt(own).float(), functional.interpolate(theirs.float(), own.shape[2:])
                ).mean()
                for adapt, own, theirs in zip(adapters, outputs[3:], taught[3:], strict=True)
            ]
            terms["features"] = 3 * (1 - torch.stack(likeness)).sum()
        return terms

    digest = zlib.crc32(next(network.parameters()).detach().cpu().numpy().tobytes())
    for leaf in leaves:
        digest = zlib.crc32(leaf.label.encode() + leaf.image[::16, ::16].tobytes(), digest)
    job = f"{network.architecture} {info.classes} {info.input_px} {batch} {bool(teacher)} {digest}"
    return fit(
        nn.ModuleList([network, adapters]), losses, schedule, checkpoint, job, device, mixed=not quantised
    )
