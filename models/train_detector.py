"""The recipe of the bundled detectors: python models/train_detector.py DATA OUT [NAME...].

A trunk learns first, from pictures that show none of the real scenes. `cottonet-n` goes on from it with all
the scenes. `cottonet-n-without-FOLD` does the same without one fold's, for scoring on farms that it has not
seen. `cottonet-s` goes on from `large-trunk`, and both see all the scenes but fold a's. An interrupted run
resumes from the checkpoints in OUT.
"""

import logging
import multiprocessing
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import pictures
import sources
import torch

from geocotton.conditions import AERIAL_CONDITIONS
from geocotton.inference.model_file import DetectorInfo
from geocotton.networks.cottonet import ARCHITECTURES, CottoNet, load_weights, save_weights
from geocotton.training.detector_fit import MIXED_SHARE, Feed, Source, fit_anchors, fit_detector
from geocotton.training.loop import Schedule, training_device
from geocotton.training.samples import Sample

NO_SCENES = ""
"""The fold of the stock that every model may see."""


@dataclass(frozen=True)
class Recipe:
    architecture: str
    folds: tuple[str, ...]
    """Whose scenes it may see."""
    schedule: Schedule
    feed: Feed
    """Its sources are filled in when the pictures are made."""
    start: str | None = None
    """The recipe whose weights it goes on from."""

    @property
    def without(self) -> str | None:
        """The one fold that it leaves out, and can be scored on."""
        unseen = set(sources.FOLDS) - set(self.folds)
        return unseen.pop() if len(unseen) == 1 else None


def all_but(fold: str) -> tuple[str, ...]:
    return tuple(own for own in sources.FOLDS if own != fold)


TRUNK = Recipe(
    "cottonet-n",
    (NO_SCENES,),
    Schedule(26_000, None, 7e-3, 0.03, optimiser="muon"),
    Feed([], 24, 160, MIXED_SHARE, large_share=0),
)
BRANCH = Recipe(
    "cottonet-n",
    tuple(sources.FOLDS),
    Schedule(9_000, None, 4e-3, 0.03, seed=1, optimiser="muon"),
    Feed([], 16, 224, mixed_until=0, large_share=0.5, twins=True),
    start="trunk",
)
LARGE_TRUNK = Recipe(
    "cottonet-s",
    all_but("a"),
    Schedule(8_000, None, 1e-3, 0.03),
    Feed([], 12, 160, mixed_until=0, large_share=0.5, twins=True, fixed_norms=True),
    start="cottonet-n-without-a",
)
RECIPES = {
    "trunk": TRUNK,
    "cottonet-n": BRANCH,
    **{f"cottonet-n-without-{fold}": replace(BRANCH, folds=all_but(fold)) for fold in sources.FOLDS},
    "large-trunk": LARGE_TRUNK,
    "cottonet-s": replace(
        LARGE_TRUNK, schedule=Schedule(10_600, None, 1e-3, 0.03, seed=1), start="large-trunk"
    ),
}
MADE = {
    pictures.collage: (0.28, 1),
    pictures.real_field: (0.13, 1),
    pictures.simulated: (0.31, 0.7),
    pictures.bare_ground: (0.035, 1),
    pictures.open_potato: (0.1, 0.35),
    pictures.closed_potato: (0.13, 0.35),
}
"""Each kind of picture, with its share of training and the strength of its augmentation.

Potato is varied gently. Otherwise its faint yellowing is lost, and any thin plant is learnt as sick.
"""
SEEDLINGS = (0.015, 1)
PICTURES = {NO_SCENES: 3000, **dict.fromkeys(sources.FOLDS, 1200)}
Made = list[tuple[int, Sample]]
"""Pictures, each with the number of its kind."""
_stock: sources.Stock
"""Set before any process is forked, so that none needs a copy."""


def recipes_of(name: str) -> dict[str, Recipe]:
    """A bundled detector's recipe and those of its fold models."""
    return {own: recipe for own, recipe in RECIPES.items() if own.startswith(name)}


def make(fold: str, number: int) -> tuple[int, Sample]:
    rng = np.random.default_rng([list(PICTURES).index(fold), number])
    shares = np.array([share for share, _ in MADE.values()])
    kind = rng.choice(len(MADE), p=shares / shares.sum())
    return kind, list(MADE)[kind](pictures.Studio(_stock, fold, rng))


def make_all(fold: str) -> Made:
    with multiprocessing.get_context("fork").Pool() as pool:
        return pool.starmap(make, [(fold, number) for number in range(PICTURES[fold])], 8)


def mix(made: Made) -> list[Source]:
    kinds = [
        Source([sample for own, sample in made if own == kind], *use)
        for kind, use in enumerate(MADE.values())
    ]
    return [*kinds, Source(_stock.seedlings, *SEEDLINGS)]


def first_network(recipe: Recipe, feed: Feed, out: Path) -> CottoNet:
    start = load_weights(out / f"{recipe.start}.safetensors")[0] if recipe.start else None
    architecture = ARCHITECTURES[recipe.architecture]
    if start and start.architecture == architecture:
        return start
    network = CottoNet(architecture, len(AERIAL_CONDITIONS), pretrained=True)
    if start:  # another backbone, under the same pyramid and head
        for part in ("fpn", "towers", "heads", "decoder"):
            getattr(network, part).load_state_dict(getattr(start, part).state_dict())
    else:
        fit_anchors(network, [Source(source.samples[:40]) for source in feed.sources])
    return network


def train(name: str, made: Made, out: Path) -> None:
    logging.basicConfig(level=logging.INFO, format=f"{name}: %(message)s", force=True)
    recipe, device = RECIPES[name], training_device("auto")
    info = DetectorInfo(name=name, classes=AERIAL_CONDITIONS, resolution_cm=1, exclusive_classes=True)
    workers = (os.cpu_count() or 1) - 1 if device.type == "cuda" else 0
    feed = replace(recipe.feed, sources=mix(made), workers=workers)
    torch.manual_seed(0)
    network = first_network(recipe, feed, out)
    fit_detector(network, info, feed, recipe.schedule, out / f"{name}.checkpoint.pt", device)
    save_weights(out / f"{name}.safetensors", network, info, half=True)


def main(data: Path, out: Path, names: list[str]) -> None:
    global _stock
    out.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(0)  # its threads would not survive a fork
    _stock = sources.gather(data)
    made = {fold: make_all(fold) for fold in {fold for name in names for fold in RECIPES[name].folds}}
    for name in names:
        train(name, [picture for fold in RECIPES[name].folds for picture in made[fold]], out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or list(RECIPES))
