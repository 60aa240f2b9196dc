"""Labelled training pictures at 1 cm, made from the real stock and the simulator.

Every kind of picture comes both healthy and sick, so that looking real says nothing of health.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from sources import Canopy, Stock, fold_of
from stretches import closed_up, disc, in_stretches
from symptoms import Foliage

from geocotton.conditions import HEALTHY, STRESS
from geocotton.simulate import Materials, random_spec, simulate_field
from geocotton.simulate.layout import Plants, plant_field
from geocotton.simulate.leaves import smooth_noise
from geocotton.simulate.soil import paint_soil
from geocotton.training.samples import Sample, from_field

SIDE_PX = 576
_SHAPE = (SIDE_PX, SIDE_PX)
_PAINTED = {
    STRESS: 0.38,
    "bacterial_blight": 0.18,
    "fusarium_wilt": 0.15,
    "leaf_reddening": 0.15,
    "leaf_variegation": 0.09,
    "curl_virus": 0.05,
}
"""How often each condition is painted. Curl changes a leaf's shape, which paint cannot show."""
_STRESSED_POTATO = 0.4
"""The share of a stretch of potato that must be boxed as stressed. Those boxes are the smaller ones."""


@dataclass(frozen=True)
class Studio:
    """What one picture is made from: the scenes of one fold, and the stock that belongs to none."""

    stock: Stock
    fold: str
    rng: np.random.Generator

    def canopy(self, suits: Callable[[Canopy], bool]) -> Canopy:
        """Any source's picture; a source with many is drawn a little more often."""
        sources = [
            own
            for own in self.stock.canopies.values()
            if fold_of(own[0].owner) in ("", self.fold) and suits(own[0])
        ]
        weights = np.array([len(own) ** 0.15 for own in sources])
        chosen = sources[self.rng.choice(len(sources), p=weights / weights.sum())]
        return chosen[self.rng.integers(len(chosen))]


def real_field(studio: Studio) -> Sample:
    """A real scene, mirrored to fill the square."""
    canopy = studio.canopy(lambda own: own.whole)
    image, leaves = _spread(canopy.image, canopy.leaves, _zoom(canopy, studio.rng), studio.rng)
    image, sick = image.astype(np.float32), {}
    if leaves.any() and not canopy.ripe:
        foliage, sick = Foliage(image, closed_up(leaves, 3), studio.rng), _patches(studio.rng)
        if studio.rng.random() < 0.6:
            foliage.vary()
            foliage.decorate()
        for condition, where in sick.items():
            foliage.sicken(condition, where, studio.stock.materials)
    return in_stretches(_as_bytes(image), leaves, sick)


def collage(studio: Studio) -> Sample:
    """Real foliage, cut into plants, hedgerows or a closed canopy, on another field's soil."""
    rng = studio.rng
    canopy = studio.canopy(_is_leafy)
    image = _filled(canopy.image, closed_up(canopy.leaves, 5), _zoom(canopy, rng), rng)
    foliage = Foliage(image, np.ones(_SHAPE, bool), rng)
    ripe = canopy.ripe or rng.random() < 0.1
    plants = None
    if not ripe and rng.random() < 0.35:
        spec = random_spec(int(rng.integers(10**6)), SIDE_PX / 100, diseased=rng.random() < 0.6)
        plants = plant_field(
            replace(spec, hedge=False, stage=rng.choice(["seedling", "squaring", "flowering"])), rng
        )
        depth, sick = _discs(plants)
    else:
        depth, sick = _rows(rng), {} if ripe else _patches(rng)
    if not canopy.ripe:
        foliage.vary()
        if ripe:
            foliage.ripen()
        else:
            foliage.decorate()
    for condition, where in sick.items():
        foliage.sicken(condition, where, studio.stock.materials)

    # Bright leaves stick out of the outline, and the soil shows where the canopy is darkest.
    ragged = cv2.blur(foliage.light, (2, 2)) - 1 + 0.3 * smooth_noise(rng, _SHAPE, foliage.leaf_px)
    opacity = (depth + ragged * min(depth.max() / 2, rng.uniform(4, 12))).clip(0, 1)
    if rng.random() < (0.7 if ripe else 0.35):
        opacity *= (6 * (ragged + rng.uniform(0.15, 0.8))).clip(0, 1)
    if not ripe and rng.random() < 0.5:
        thin_places = smooth_noise(rng, _SHAPE, 70) + rng.uniform(-0.5, 1.5)
        opacity *= _wisps(rng, np.maximum(thin_places, 1.5 - depth / rng.uniform(2, 14)))
    image *= (1 - rng.uniform(0, 0.35) * np.exp(-depth.clip(0) / 8))[..., None]
    shadow = cv2.blur(
        np.roll(
            np.maximum(opacity, (depth > 3) * rng.uniform(0, 1)), rng.normal(0, 9, 2).astype(int), (0, 1)
        ),
        (3, 3),
    )
    soil = _soil(studio) * (1 - rng.uniform(0.1, 0.85) * shadow[..., None] * np.float32([1, 0.98, 0.9]))
    soil, weeds = soil.astype(np.float32), np.zeros(_SHAPE, bool)
    if plants is None and rng.random() < 0.45:
        weeds = _sow_weeds(studio, soil, depth < -6)
    picture = _as_bytes(cv2.blendLinear(image, soil, opacity, 1 - opacity))
    if plants is None:
        return in_stretches(picture, (depth > 0) | weeds, {name: own & ~weeds for name, own in sick.items()})
    return Sample(picture, (plants.boxes_m * 100).clip(0, SIDE_PX), plants.condition)


def bare_ground(studio: Studio) -> Sample:
    """Soil or stubble, with no plant."""
    return Sample(_as_bytes(_soil(studio)))


def simulated(studio: Studio) -> Sample:
    """A simulated field, with leaves of its own tints and often an open or narrow-leaved habit."""
    rng, leaves = studio.rng, {}
    for name, textures in studio.stock.materials.leaves.items():
        tint = rng.normal(1, 0.04, 3)
        chosen = rng.integers(len(textures), size=12)
        leaves[name] = [textures[i] * tint * rng.normal(1, 0.04, 3) * rng.normal(1, 0.1) for i in chosen]
    spec = random_spec(int(rng.integers(10**6)), SIDE_PX / 100, diseased=rng.random() < 0.85)
    if rng.random() < 0.25:
        spec = replace(spec, leafiness=rng.uniform(0.3, 0.8), leaf_aspect=rng.choice([0.25, 0.5, 1]))
    field = simulate_field(spec, 0.01, Materials(leaves if rng.random() < 0.8 else {}, [_soil(studio)]))
    if not spec.hedge:
        return from_field(field)
    depth, sick = _discs(field.plants)
    return in_stretches(field.image, closed_up(depth > 0, 41), sick)


def open_potato(studio: Studio) -> Sample:
    """Real potato as it grew, mirrored to fill the square."""
    image, leaves, stressed = _potato_layer(studio)
    return in_stretches(image, leaves, {STRESS: stressed}, _STRESSED_POTATO)


def closed_potato(studio: Studio) -> Sample:
    """Real potato plants laid over each other until they hide the soil.

    Its stressed plants mostly stand apart, so without this the soil round a plant is learnt as stress.
    """
    rng = studio.rng
    image, leaves, stressed = _potato_layer(studio)
    covered = leaves & _is_potato_leaf(image)
    for _ in range(rng.integers(2, 8)):
        below, their_leaves, their_stressed = _potato_layer(studio)
        showing = their_leaves & _is_potato_leaf(below) & ~covered
        # What shows through a plant lies in its shade.
        image[showing] = below[showing] * np.where(leaves[showing, None], rng.uniform(0.4, 0.8), 1)
        stressed = np.where(leaves, stressed, their_stressed)
        leaves, covered = leaves | their_leaves, covered | showing
    image[leaves & ~covered] //= 2
    return in_stretches(image, leaves, {STRESS: stressed}, _STRESSED_POTATO)


def _is_potato_leaf(image: np.ndarray) -> np.ndarray:
    """Its soil is pale pink."""
    red, green, blue = image.astype(int).transpose(2, 0, 1)
    return (green - blue > 0.17 * green) & (red < 1.15 * green)


def _potato_layer(studio: Studio) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A square of potato, its leaves, and the ground that its authors boxed as stressed."""
    sample = studio.stock.potato[studio.rng.integers(len(studio.stock.potato))]
    boxed, stressed = np.zeros((2, *sample.image.shape[:2]), bool)
    sizes = (sample.boxes[:, 2:] - sample.boxes[:, :2]).prod(1)
    for index in np.argsort(-sizes):
        left, top, right, bottom = sample.boxes[index].round().clip(0).astype(int)
        boxed[top:bottom, left:right] = True
        stressed[top:bottom, left:right] = sample.names[index] != HEALTHY
    leaves = closed_up(closed_up(boxed, 9) & _is_potato_leaf(cv2.blur(sample.image, (3, 3))), 5)
    rows, columns = (_there_and_back(side, SIDE_PX, studio.rng) for side in leaves.shape)
    square = np.ix_(rows, columns)
    return sample.image[square], leaves[square], stressed[square]


def _there_and_back(side: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """``length`` indices that mirror an axis of ``side`` pixels over and over, from anywhere."""
    return np.r_[0:side, side - 1 : -1 : -1].take(np.arange(length) + rng.integers(2 * side), mode="wrap")


def _is_leafy(canopy: Canopy) -> bool:
    return canopy.leaves.mean() > 0.1 or not canopy.whole


def _wisps(rng: np.random.Generator, thinness: np.ndarray) -> np.ndarray:
    """The opacity of leaves finer than a pixel. They take on the soil's colour as ``thinness`` passes 0."""
    grain = rng.uniform(0.1, 0.5) * smooth_noise(rng, _SHAPE, rng.uniform(1.2, 3.5))
    return (1 - thinness.clip(0, 1) * (rng.uniform(0.35, 0.7) + grain)).clip(0, 1).astype(np.float32)


def _sow_weeds(studio: Studio, soil: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Paint thin patches of another green on ``soil``, and return where they are.

    They are paler and browner than the crop beside them, and still healthy.
    """
    rng = studio.rng
    canopy = studio.canopy(lambda own: _is_leafy(own) and not own.ripe)
    leaves = _filled(canopy.image, canopy.leaves, _zoom(canopy, rng) * 0.6, rng)
    Foliage(leaves, np.ones(_SHAPE, bool), rng).vary()
    density = (smooth_noise(rng, _SHAPE, rng.uniform(15, 60)) - rng.uniform(0.2, 1.4)) * free
    opacity = (2.5 * density).clip(0, 1) * _wisps(rng, np.ones(_SHAPE, np.float32))
    soil[:] = cv2.blendLinear(leaves, soil, opacity, 1 - opacity)
    return density > 0.3


def _zoom(canopy: Canopy, rng: np.random.Generator) -> float:
    """Most scales are estimates, and crops differ in size, so the zoom to 1 cm is a loose one."""
    return canopy.cm * np.exp(rng.uniform(-0.3, 0.35))


def _spread(
    image: np.ndarray, mask: np.ndarray, zoom: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A picture and its mask, zoomed, turned and mirrored over the whole square."""
    both = Sample(np.dstack([image, mask * np.uint8(255)])).scaled(zoom).image
    reach = 3 * SIDE_PX // 2  # enough for the square at any angle
    for axis, side in enumerate(both.shape[:2]):
        both = both.take(_there_and_back(side, reach, rng), axis)
    warp = cv2.getRotationMatrix2D((reach / 2, reach / 2), rng.choice([0, rng.uniform(0, 360)]), 1)
    warp[:, 2] -= (reach - SIDE_PX) / 2
    both = cv2.warpAffine(both, warp, _SHAPE, flags=cv2.INTER_CUBIC)
    return cv2.cvtColor(both, cv2.COLOR_RGBA2RGB), both[..., 3] > 127


def _filled(image: np.ndarray, mask: np.ndarray, zoom: float, rng: np.random.Generator) -> np.ndarray:
    """The masked part of a picture, laid over itself until it covers the square, as float32."""
    layer, usable = _spread(image, mask, zoom, rng)
    shade = 0.6 * np.array(cv2.mean(image, mask.astype(np.uint8))[:3])
    canvas, bare = np.full((*_SHAPE, 3), shade, np.uint8), np.ones(_SHAPE, bool)
    for _ in range(30):
        turn, shift = rng.integers(-1, 2), rng.integers(SIDE_PX, size=2)
        layer, usable = (
            np.roll(cv2.flip(own, turn), shift, (0, 1)) for own in (layer, usable.astype(np.uint8))
        )
        cv2.copyTo(layer, usable, canvas)
        bare &= usable == 0
        if bare.mean() < 0.03:
            break
    return canvas.astype(np.float32)


def _soil(studio: Studio) -> np.ndarray:
    """A real scene's soil, stubble or drawn soil; often in another soil's colour, and with wheel tracks."""
    rng, soils = studio.rng, studio.stock.materials.soils
    if rng.random() < 0.55:
        canopy = studio.canopy(lambda own: own.leaves.mean() < 0.6 and own.owner != "Khileshhhub")
        clear = cv2.dilate(canopy.leaves.astype(np.uint8), disc(9)) == 0
        if clear.mean() > 0.1:
            soils = [_filled(canopy.image, clear, _zoom(canopy, rng), rng)]
            if rng.random() < 0.6:
                return soils[0]
    soil = paint_soil(rng, _SHAPE, 0.01, soils).astype(np.float32)
    if rng.random() < 0.4:
        along, across = _axes(rng)
        furrows = np.sin(across * 2 * np.pi / rng.uniform(40, 110))
        tread = np.sin((along + 12 * np.abs(furrows)) * 2 * np.pi / rng.uniform(10, 25)) * (furrows > 0.4)
        soil *= (1 + rng.uniform(0, 0.25) * furrows + rng.uniform(0, 0.25) * tread)[..., None]
    return soil


def _axes(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance along and across rows of a random direction."""
    angle = rng.choice([0, rng.uniform(0, np.pi)], p=[0.25, 0.75])
    cos, sin = np.float32(np.cos(angle)), np.float32(np.sin(angle))
    y, x = np.indices(_SHAPE, np.float32)
    return x * cos + y * sin, y * cos - x * sin


def _rows(rng: np.random.Generator) -> np.ndarray:
    """How deep each pixel lies in rows that are anything from a line of seedlings to closed."""
    along, across = _axes(rng)
    spacing = rng.uniform(50, 110)
    half = rng.choice([rng.uniform(3, 9), spacing * rng.uniform(0.12, 0.5), spacing], p=[0.18, 0.62, 0.2])
    width = half * (1 + rng.uniform(0.05, 0.25) * smooth_noise(rng, _SHAPE, 2 * half))
    depth = width - np.abs((across + rng.uniform(0, spacing)) % spacing - spacing / 2)
    if half < 9 and rng.random() < 0.6:
        depth -= half * (1 + np.sin(along * 2 * np.pi / rng.uniform(14, 35))) * 0.6
    if rng.random() < 0.5:
        depth = np.minimum(depth, 30 * (smooth_noise(rng, _SHAPE, 90) + rng.uniform(0.5, 2)))
    return depth.astype(np.float32)


def _discs(plants: Plants) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """How deep each pixel lies in a plant, and the ground that has each condition."""
    depth, nearest = np.full(_SHAPE, -30, np.float32), np.full(_SHAPE, -1)
    for index, ((x, y), radius) in enumerate(zip(plants.xy_m * 100, plants.radius_m * 100, strict=True)):
        near = tuple(
            slice(*np.clip([at - radius - 15, at + radius + 15], 0, SIDE_PX).astype(int)) for at in (y, x)
        )
        rows, columns = np.ogrid[near]
        own = radius - np.hypot(columns - x, rows - y)
        nearest[near][own > depth[near]] = index
        depth[near] = np.maximum(depth[near], own)
    sick = sorted(set(plants.condition.tolist()) - {HEALTHY})
    return depth, {name: np.append(plants.condition == name, False)[nearest] for name in sick}


def _patches(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Sick ground by condition: often none, else from scattered plants to most of the square."""
    patches, taken = {}, np.zeros(_SHAPE, bool)
    count = rng.choice([0, 1, 2], p=[0.45, 0.35, 0.2])
    for condition in rng.choice(list(_PAINTED), count, replace=False, p=list(_PAINTED.values())).tolist():
        noise = smooth_noise(rng, _SHAPE, rng.choice([60, 120, 300]))
        patches[condition] = (noise > rng.uniform(-0.6, 1)) & ~taken
        taken |= patches[condition]
    return patches


def _as_bytes(image: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(image, 0))
