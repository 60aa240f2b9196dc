"""Fitting a CottoNet to a weighted mix of labelled pictures."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset

from geocotton.inference.model_file import DetectorInfo
from geocotton.networks.cottonet import CottoNet
from geocotton.training.augment import compose, degrade
from geocotton.training.detector_loss import (
    DOUBT,
    Targets,
    detector_loss,
    kmeans_anchors,
    targets_of,
    twin_loss,
)
from geocotton.training.loop import Schedule, fit, half_precision
from geocotton.training.samples import Sample

TILE_PX = 512
MIXED_SHARE = 0.3
"""On real closed canopy, boxes come out better if the rest of training sees pictures uncut."""
_LATE = 0.65
"""The share of training after which large pictures come in. Small crops teach more for their cost."""
Batch = tuple[Tensor, Targets]
"""RGB uint8 pictures ``[B, S, S, 3]``, and their plants."""


@dataclass(frozen=True)
class Source:
    """Pictures at the model's resolution, and how often to draw from them."""

    samples: Sequence[Sample]
    weight: float = 1.0
    strength: float = 0.6
    """How far its colour and sharpness are varied. Faint symptoms do not survive all of it."""


@dataclass(frozen=True)
class Feed:
    """How batches are made from labelled pictures."""

    sources: Sequence[Source]
    batch: int = 16
    crop_px: int = 256
    mixed_until: float = MIXED_SHARE
    """The share of training during which pictures are cut up and joined, by mosaic and CutMix."""
    large_share: float = 0.25
    """Channel attention pools over the whole picture, so it must also meet pictures the size of a tile.
    This share of the late steps has crops of twice the side."""
    twins: bool = False
    """Whether the second half of a batch repeats the first through a worse camera. See ``twin_loss``."""
    fixed_norms: bool = False
    """Whether the late steps normalise by stored statistics, and have no dropout. A large crop that is alone
    in its batch would otherwise lose its colour to batch normalisation."""
    workers: int = 0
    """Processes that prepare batches ahead. With any, a run cannot be repeated exactly."""

    def shape(self, large: bool) -> tuple[int, int]:
        """The number and the side of a step's pictures."""
        size = max(min(2 * self.crop_px, TILE_PX), self.crop_px) if large else self.crop_px
        count = max(self.batch * self.crop_px**2 // size**2, 2)
        return count - count % 2 if self.twins else count, size

    def pictures(self, rng: np.random.Generator, done: float) -> list[Sample]:
        """One step's augmented squares, when the share ``done`` of training is over."""
        count, size = self.shape(large=done > _LATE and rng.random() < self.large_share)
        weights = np.array([source.weight for source in self.sources])

        def picture(source: Source) -> Sample:
            own, mixed = source.samples, done < self.mixed_until
            return compose(lambda: own[int(rng.integers(len(own)))], size, rng, mixed, source.strength)

        drawn = rng.choice(len(weights), count // 2 if self.twins else count, p=weights / weights.sum())
        made = [picture(self.sources[index]) for index in drawn]
        return made + [replace(own, image=degrade(own.image, rng)) for own in made if self.twins]


class _Batches(IterableDataset):
    """A feed's batches, made on request or, by its workers, ahead of time."""

    def __init__(self, feed: Feed, classes: Sequence[str], anchors_per_level: int, pinned: bool) -> None:
        self.feed, self.classes, self.anchors_per_level = feed, classes, anchors_per_level
        self.pinned, self.done = pinned, torch.zeros(())
        self.ahead: Iterator[Batch] | None = None

    def __iter__(self) -> Iterator[Batch]:
        rng = np.random.default_rng(torch.initial_seed())
        while True:
            yield self._made(rng, float(self.done))

    def _made(self, rng: np.random.Generator, done: float) -> Batch:
        pictures = self.feed.pictures(rng, done)
        images = torch.from_numpy(np.stack([picture.image for picture in pictures]))
        return images, targets_of(pictures, self.classes, self.anchors_per_level)

    def take(self, rng: np.random.Generator, done: float) -> Batch:
        if not self.feed.workers:
            return self._made(rng, done)
        self.done.share_memory_().fill_(done)
        if self.ahead is None:
            self.ahead = iter(DataLoader(self, None, num_workers=self.feed.workers, pin_memory=self.pinned))
        return next(self.ahead)


class _Predicting(nn.Module):
    """``CottoNet.predict`` as a module, which is what a CUDA graph is recorded from."""

    def __init__(self, network: CottoNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.network.predict(rgb)


def _recorded(network: CottoNet, count: int, size: int, device: torch.device) -> Callable[[Tensor], Any]:
    """The network's passes as CUDA graphs: launching its many small kernels takes longer than they do."""
    example = torch.rand(count, size, size, 3, device=device).permute(0, 3, 1, 2)
    with torch.autocast("cuda", half_precision(device), cache_enabled=False):
        return torch.cuda.make_graphed_callables(_Predicting(network), (example,))


def fit_anchors(network: CottoNet, sources: Sequence[Source]) -> None:
    """Set the anchors from the sizes of the labelled boxes."""
    boxes = np.vstack([sample.boxes for source in sources for sample in source.samples])
    anchors = network.decoder.anchors
    found = kmeans_anchors(boxes[:, 2:] - boxes[:, :2], anchors.numel() // 2)
    anchors.copy_(torch.from_numpy(found).view_as(anchors))


def fit_detector(
    network: CottoNet,
    info: DetectorInfo,
    feed: Feed,
    schedule: Schedule,
    checkpoint: Path,
    device: torch.device,
    paper: bool = False,
) -> list[dict[str, float]]:
    """Train in place, and return the loss history."""
    network.train()
    if device.type == "cpu" and not paper:
        _freeze_stem(network)
    batches = _Batches(feed, info.classes, network.architecture.anchors_per_level, device.type == "cuda")
    graphs: dict[int, Callable[[Tensor], Any]] = {}

    def losses(rng: np.random.Generator, done: float) -> dict[str, Tensor]:
        # Without workers the GPU waits for pictures anyway. They start later, as they would upset recording.
        if device.type == "cuda" and feed.workers and not graphs:
            for count, size in {feed.shape(False), feed.shape(feed.large_share > 0)}:
                graphs[size] = _recorded(network, count, size, device)
        images, targets = batches.take(rng, done)
        rgb = images.to(device, non_blocking=True).permute(0, 3, 1, 2) / 255
        targets = Targets(*(part.to(device, non_blocking=True) for part in targets))
        if feed.fixed_norms and done > _LATE:
            network.eval()
        predict = graphs[rgb.shape[2]] if graphs and network.training else network.predict
        prediction = predict(rgb)
        # At full strength from the start, the pull against naming a cause slows the learning of causes.
        terms = detector_loss(prediction, targets, info.healthy_index, paper, DOUBT * min(0.2 + done, 1))
        return terms | ({"twins": twin_loss(prediction)} if feed.twins else {})

    job = [network.architecture, info.classes, feed.batch, feed.crop_px, paper]
    return fit(network, losses, schedule, checkpoint, f"{job} {_fingerprint(network, feed.sources)}", device)


def _freeze_stem(network: CottoNet) -> None:
    """EfficientNet's pretrained first stage takes half of a CPU's training time and learns little."""
    if network.architecture.backbone != "plain":
        network.stages[0].requires_grad_(False).eval()


def _fingerprint(network: CottoNet, sources: Sequence[Source]) -> int:
    """Changes with the starting weights or any label, so that no other job's checkpoint is resumed."""
    digest = zlib.crc32(next(network.parameters()).detach().cpu().numpy().tobytes())
    for source in sources:
        for sample in source.samples:
            labels = sample.boxes.tobytes() + " ".join(sample.names).encode()
            digest = zlib.crc32(labels + sample.image[::16, ::16].tobytes(), digest)
    return digest
