"""The data behind the bundled detectors. The cards list the sources and the folder layout."""

import csv
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import rasterio

from geocotton.conditions import AERIAL_CONDITIONS, HEALTHY, STRESS
from geocotton.photos import load_rgb
from geocotton.simulate import Materials, random_spec, simulate_field
from geocotton.simulate.leaves import smooth_noise
from geocotton.simulate.materials import leaf_textures
from geocotton.simulate.soil import paint_soil
from geocotton.training.box_formats import read_label_set
from geocotton.training.samples import Sample, from_field

# Sources that show one leaf in the middle of the frame.
SINGLE_LEAVES = {"cotad", "ripon", "cosev", "sarcld"}


def materials(data: Path, split: str) -> Materials:
    """Leaves and soils of one split; `train` and `val` share none."""
    with (data / "leaves/index.csv").open(encoding="utf-8") as index:
        rows = [
            row
            for row in csv.DictReader(index)
            if row["path"].startswith(split)
            and row["label"] in AERIAL_CONDITIONS
            and row["source"] in SINGLE_LEAVES
        ]
    leaves = leaf_textures(
        [load_rgb(data / "leaves" / row["path"]) for row in rows],
        [row["label"] for row in rows],
        [row["source"] for row in rows],
    )
    clips = sorted((data / "aerial-seedlings" / split / "images").iterdir())
    soils = [_without_seedlings(clip) for clip in clips]
    if split == "train":
        with rasterio.open(data / "orthos/rowcrop_rgba.tif") as raster:
            bare = raster.read((1, 2, 3))[:, 500:1300, 290:660].transpose(1, 2, 0)
        soils += [np.ascontiguousarray(bare)] * 8
    return Materials(leaves, soils)


def _without_seedlings(clip: Path) -> np.ndarray:
    """Cover each seedling with the ground beside its row."""
    image = load_rgb(clip).copy()
    beside = np.roll(image, 40, axis=1)
    boxes = np.loadtxt(clip.parents[1] / "labels" / f"{clip.stem}.txt", ndmin=2)[:, 1:] * len(image)
    for x, y, width, height in boxes.astype(int):
        window = np.s_[max(y - height, 0) : y + height, max(x - width, 0) : x + width]
        image[window] = beside[window]
    return image


def simulated(data: Path, split: str, count: int, gsd_m: float = 0.01, diseased: bool = True) -> list[Sample]:
    """Squares of 5.12 m, photographed at `gsd_m` and resampled to 1 cm."""
    stock = materials(data, split)
    first = 0 if split == "train" else 1_000_000
    fields = (simulate_field(random_spec(first + i, diseased=diseased), gsd_m, stock) for i in range(count))
    return [from_field(field).scaled(gsd_m / 0.01) for field in fields]


def potato(data: Path, split: str) -> list[Sample]:
    """Real potato plants at 1 cm. Their `stressed` is the partial label `stress`."""
    return [
        replace(sample, names=np.where(sample.names == HEALTHY, HEALTHY, STRESS).astype(object)).scaled(0.3)
        for sample in read_label_set(data / "aerial-potato")[split]
    ]


def seedlings(data: Path) -> list[Sample]:
    """Real seedlings in stubble, taken as healthy."""
    samples = read_label_set(data / "aerial-seedlings")["train"]
    return [replace(sample, names=np.full(len(sample.names), HEALTHY, object)) for sample in samples]


def yellowed(samples: list[Sample]) -> list[Sample]:
    """Real plants whose green is turned to yellow, so that real texture alone does not mean health."""
    rng = np.random.default_rng(0)
    turned = []
    for sample in samples:
        hsv = cv2.cvtColor(sample.image, cv2.COLOR_RGB2HSV)
        green = (hsv[..., 0] > 30) & (hsv[..., 0] < 90)
        hsv[green, 0] = rng.uniform(20, 27) + (hsv[green, 0] - 45.0) * 0.2
        hsv[green, 1:] = (hsv[green, 1:] * rng.uniform(1, 1.5, 2)).clip(0, 255)
        names = np.full(len(sample.names), STRESS, object)
        turned.append(replace(sample, image=cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), names=names))
    return turned


def clean_ground(data: Path, split: str) -> list[Sample]:
    """Real green crops, soil and stubble at 1 cm, without boxes.

    `train` is the northern half of each mosaic, with photos of a park; `val` is the southern half.
    """
    samples = []
    for name, copies in (("soybean_nodata255", 4), ("rowcrop_rgba", 4), ("seedlings_unflagged_mask", 1)):
        with rasterio.open(data / "orthos" / f"{name}.tif") as raster:
            halves = np.array_split(raster.read((1, 2, 3)).transpose(1, 2, 0), 2)
            half = Sample(np.ascontiguousarray(halves[split == "val"]), boxed=False)
            samples += [half.scaled(raster.res[0] / 0.01)] * (copies if split == "train" else 1)
    if split == "train":
        park = sorted((data / "flights/brighton").iterdir())[::6]
        samples += [Sample(load_rgb(photo), boxed=False) for photo in park]
    return samples


def other_habits(data: Path, count: int) -> list[Sample]:
    """Open and narrow-leaved plants at 1 to 2 cm, so that a thin canopy alone does not mean disease."""
    stock, rng = materials(data, "train"), np.random.default_rng(1)
    samples = []
    for seed in range(500_000, 500_000 + count):
        spec = random_spec(seed, diseased=rng.random() < 0.6)
        spec = replace(spec, leafiness=rng.uniform(0.25, 0.8), leaf_aspect=rng.choice([0.25, 0.5, 1]))
        gsd_m = rng.choice([0.01, 0.01, 0.016, 0.02])
        samples.append(from_field(simulate_field(spec, gsd_m, stock)).scaled(gsd_m / 0.01))
    return samples


def transplanted(data: Path, count: int) -> list[Sample]:
    """Real green foliage, thinned and laid on other soils, without boxes."""
    stock, rng = materials(data, "train"), np.random.default_rng(2)
    foliage = [sample.image for sample in clean_ground(data, "train")]
    samples = []
    while len(samples) < count:
        image = foliage[rng.integers(len(foliage))]
        top, left = (rng.integers(max(side - 384, 1)) for side in image.shape[:2])
        piece = image[top : top + 384, left : left + 384].astype(np.float32)
        red, green, blue = cv2.GaussianBlur(piece, (0, 0), 1).transpose(2, 0, 1)
        cover = ((green - np.maximum(red * 1.03, blue)) / 10).clip(0, 1)
        if cover.mean() < 0.05:
            continue
        for size_px, share in ((rng.uniform(3, 8), rng.uniform(0.3, 2)), (40, rng.uniform(-0.3, 1.5))):
            cover *= (2 * (smooth_noise(rng, cover.shape, size_px) + share)).clip(0, 1)
        shade = 1 - rng.uniform(0, 0.6) * np.roll(cover, rng.integers(-8, 9, 2), (0, 1))
        soil = paint_soil(rng, cover.shape, 0.01, stock.soils) * shade[..., None]
        samples.append(Sample(cv2.convertScaleAbs(soil + cover[..., None] * (piece - soil)), boxed=False))
    return samples


def varied_leaves(data: Path, count: int) -> list[Sample]:
    """Fields whose photographed leaves each have another tint, as leaves from new cameras will."""
    stock, rng = materials(data, "train"), np.random.default_rng(3)
    samples = []
    for seed in range(700_000, 700_000 + count):
        leaves = {}
        for name, textures in stock.leaves.items():
            tint = rng.normal(1, 0.05, 3)
            leaves[name] = [
                textures[i] * tint * rng.normal(1, 0.05, 3) * rng.normal(1, 0.1)
                for i in rng.integers(len(textures), size=12)
            ]
        samples.append(from_field(simulate_field(random_spec(seed), 0.01, replace(stock, leaves=leaves))))
    return samples
