"""Fitting a CottoNet to a weighted mix of labelled pictures."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from geocotton.inference.model_file import DetectorInfo
from geocotton.networks.cottonet import STRIDES, CottoNet
from geocotton.training.augment import compose
from geocotton.training.detector_loss import DOUBT, Targets, detector_loss, kmeans_anchors
from geocotton.training.loop import Schedule, as_batch, fit
from geocotton.training.samples import Sample, allowed_classes

TILE_PX = 512
MIXED_SHARE = 0.3
"""On real closed canopy, boxes come out better if the rest of training sees pictures uncut."""


@dataclass(frozen=True)
class Source:
    """Pictures at the model's resolution, all boxed or all not, and how often to draw from them."""

    samples: Sequence[Sample]
    weight: float = 1.0
    start: float = 0.0
    """The share of training after which it joins in."""
    mixed_until: float = 1.0
    """The share of training during which its pictures are cut up and joined, by mosaic and CutMix."""


def fit_anchors(network: CottoNet, sources: Sequence[Source]) -> None:
    """Set the anchors from the sizes of the labelled boxes."""
    boxes = np.vstack([sample.boxes for source in sources for sample in source.samples])
    anchors = network.decoder.anchors
    found = kmeans_anchors(boxes[:, 2:] - boxes[:, :2], anchors.numel() // 2)
    anchors.copy_(torch.from_numpy(found).view_as(anchors))


def fit_detector(
    network: CottoNet,
    info: DetectorInfo,
    sources: Sequence[Source],
    schedule: Schedule,
    checkpoint: Path,
    device: torch.device,
    batch: int = 16,
    crop_px: int = 256,
    paper: bool = False,
) -> list[dict[str, float]]:
    """Train in place on augmented squares of ``crop_px``, and return the loss history."""
    frozen = _freeze_stem(network) if device.type == "cpu" and not paper else None

    def losses(rng: np.random.Generator, done: float) -> dict[str, Tensor]:
        # Channel attention pools over the whole picture, so it must also meet pictures the size of a
        # tile. They come late and only now and then, since small crops teach more for their cost.
        large = done > 0.6 and rng.random() < 0.25
        size = max(min(2 * crop_px, TILE_PX), crop_px) if large else crop_px
        count = max(batch * crop_px**2 // size**2, 2)
        pictures = _draw(sources, count, size, done, rng)
        network.train()
        if frozen:
            frozen.eval()
        prediction = network.predict(as_batch([picture.image for picture in pictures], device))
        # At full strength from the start, the pull against naming a cause slows the learning of causes.
        doubt = DOUBT * min(0.2 + done, 1)
        return detector_loss(prediction, _targets(pictures, info, device), info.healthy_index, paper, doubt)

    job = f"{network.architecture} {info.classes} {batch} {crop_px} {paper} {_fingerprint(network, sources)}"
    return fit(network, losses, schedule, checkpoint, job, device)


def graft(
    network: CottoNet,
    donor: CottoNet,
    sources: Sequence[Source],
    schedule: Schedule,
    checkpoint: Path,
    device: torch.device,
    batch: int,
    crop_px: int,
) -> None:
    """Give ``network`` the donor's trained pyramid and head, and teach its backbone to feed them.

    Matching features gives a signal at every position, so it needs far fewer steps than boxes do.
    """
    for part in ("fpn", "towers", "heads", "decoder"):
        getattr(network, part).load_state_dict(getattr(donor, part).state_dict())
    for own, theirs in zip(network.laterals, donor.laterals, strict=True):
        own[1].load_state_dict(theirs[1].state_dict())  # type: ignore[index]
    frozen = _freeze_stem(network)
    donor.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    def losses(rng: np.random.Generator, done: float) -> dict[str, Tensor]:
        images = as_batch([picture.image for picture in _draw(sources, batch, crop_px, done, rng)], device)
        with torch.no_grad():
            wanted = donor.levels(images)
        network.train()
        if frozen:
            frozen.eval()
        pairs = zip(STRIDES, network.levels(images), wanted, strict=True)
        return {f"stride {n}": (own - theirs).square().mean() / theirs.var() for n, own, theirs in pairs}

    job = f"graft {network.architecture} {batch} {crop_px} {_fingerprint(donor, sources)}"
    fit(network, losses, schedule, checkpoint, job, device)


def _draw(
    sources: Sequence[Source], count: int, size: int, done: float, rng: np.random.Generator
) -> list[Sample]:
    weights = np.array([source.weight * (done >= source.start) for source in sources])

    def picture(source: Source) -> Sample:
        own = source.samples
        return compose(lambda: own[int(rng.integers(len(own)))], size, rng, done < source.mixed_until)

    return [picture(sources[i]) for i in rng.choice(len(sources), count, p=weights / weights.sum())]


def _freeze_stem(network: CottoNet) -> torch.nn.Module | None:
    """EfficientNet's pretrained first stage takes half of a CPU's training time and learns little."""
    if network.architecture.backbone == "plain":
        return None
    return network.stages[0].requires_grad_(False)


def _targets(pictures: Sequence[Sample], info: DetectorInfo, device: torch.device) -> Targets:
    corners = np.vstack([picture.boxes for picture in pictures]).astype(np.float32)
    arrays = (
        np.repeat(np.arange(len(pictures)), [len(picture.boxes) for picture in pictures]),
        np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]]),
        allowed_classes(np.concatenate([picture.names for picture in pictures]), info.classes),
        np.array([picture.boxed for picture in pictures]),
    )
    return Targets(*(torch.from_numpy(array).to(device) for array in arrays))


def _fingerprint(network: CottoNet, sources: Sequence[Source]) -> int:
    """Changes with the starting weights or any label, so that no other job's checkpoint is resumed."""
    digest = zlib.crc32(next(network.parameters()).detach().cpu().numpy().tobytes())
    for source in sources:
        for sample in source.samples:
            labels = sample.boxes.tobytes() + " ".join(sample.names).encode()
            digest = zlib.crc32(labels + sample.image[::16, ::16].tobytes(), digest)
    return digest
