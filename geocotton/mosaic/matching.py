"""Tie points between photos that GPS says are neighbours."""

from dataclasses import dataclass, fields

import cv2
import numpy as np
from scipy.spatial import KDTree

from geocotton.cache import Cache
from geocotton.compute import Compute
from geocotton.mosaic.flight import Flight
from geocotton.mosaic.tags import Photo
from geocotton.photos import at_most, load_rgb

TIES = 24
"""Kept for each pair, spread over its overlap."""
_WORK_PX, _FEATURES = 1100, 3000
_SECTORS = 8
_MIN_INLIERS = 14


@dataclass(frozen=True)
class Ties:
    """Matched points, measured from a photo's centre, y up, in shares of its long side."""

    pairs: np.ndarray
    """``[P, 2]`` photo numbers."""
    points: np.ndarray
    """``[P, 2, TIES, 2]``: in the first photo and in the second."""
    brightness: np.ndarray
    """``[P, 2, TIES]``: of the ground round each point."""

    def __getitem__(self, chosen: np.ndarray | slice) -> "Ties":
        return Ties(self.pairs[chosen], self.points[chosen], self.brightness[chosen])

    @classmethod
    def joined(cls, parts: list["Ties"]) -> "Ties":
        none = cls(
            np.zeros((0, 2), int), np.zeros((0, 2, TIES, 2), np.float32), np.zeros((0, 2, TIES), np.float32)
        )
        return cls(
            *(
                np.concatenate([getattr(part, column.name) for part in [none, *parts]])
                for column in fields(cls)
            )
        )


@dataclass(frozen=True)
class _Features:
    points: np.ndarray
    descriptors: np.ndarray
    brightness: np.ndarray


def neighbours(flight: Flight) -> np.ndarray:
    """``[P, 2]``: each photo with its nearest in each of eight directions, which ties lines together."""
    xy = flight.xy
    distance, near = KDTree(xy).query(xy, min(len(xy), 40))
    usual = np.median(distance[:, min(6, len(xy) - 1)])
    reach = max(flight.footprint_m[0], 1.5 * usual) if flight.footprint_m else 3 * usual
    sector = np.round(np.angle((xy[near] - xy[:, None]) @ (1, 1j)) / (2 * np.pi) * _SECTORS) % _SECTORS
    usable = (near != np.arange(len(xy))[:, None]) & (distance <= reach)
    pairs = []
    for direction in range(_SECTORS):
        options = usable & (sector == direction)
        own = np.flatnonzero(options.any(1))
        pairs.append(np.column_stack([own, near[own, options[own].argmax(1)]]))
    return np.unique(np.sort(np.vstack(pairs), axis=1), axis=0)


def match_flight(flight: Flight, compute: Compute, cache: Cache) -> Ties:
    """Each task takes one part of the field, so that features never leave the worker that found them."""
    pairs = neighbours(flight)
    size = min(max(len(flight.xy) // 2 + 1, 8), 40 if len(flight.xy) < 400 else 120)
    groups = _split(pairs, flight.xy[pairs].mean(1), size * len(pairs) // len(flight.xy) + 1)
    parts = {index: Ties(**saved) for index in range(len(groups)) if (saved := cache.get(f"ties-{index}"))}
    todo = [index for index in range(len(groups)) if index not in parts]

    def receive(position: int, ties: Ties) -> None:
        parts[todo[position]] = ties
        cache.put(f"ties-{todo[position]}", vars(ties))

    compute.each("Matching photos", _match_group, flight.photos, [groups[index] for index in todo], receive)
    return Ties.joined([parts[index] for index in sorted(parts)])


def _split(pairs: np.ndarray, places: np.ndarray, most: int) -> list[np.ndarray]:
    if len(pairs) <= most:
        return [pairs]
    order = np.argsort(places[:, np.ptp(places, axis=0).argmax()], kind="stable")
    return [group for half in np.array_split(order, 2) for group in _split(pairs[half], places[half], most)]


def _match_group(photos: list[Photo], pairs: np.ndarray) -> Ties:
    found = {index: _features(photos[index]) for index in np.unique(pairs).tolist()}
    parts = []
    for a, b in pairs.tolist():
        if (chosen := _match(found[a], found[b])) is not None:
            ends = list(zip((found[a], found[b]), chosen, strict=True))
            points, light = (
                [own.points[index] for own, index in ends],
                [own.brightness[index] for own, index in ends],
            )
            parts.append(
                Ties(np.array([[a, b]]), np.array([points], np.float32), np.array([light], np.float32))
            )
    return Ties.joined(parts)


def _features(photo: Photo) -> _Features:
    grey = cv2.cvtColor(at_most(load_rgb(photo.path, int(0.85 * _WORK_PX)), _WORK_PX), cv2.COLOR_RGB2GRAY)
    height, width = grey.shape
    # Equalising brings out the faint texture of bare soil, and spreads features over the picture.
    equalised = cv2.createCLAHE(3.0, (8, 8)).apply(grey)
    sift = cv2.SIFT.create(
        min(_FEATURES, grey.size // 150), contrastThreshold=0.03, enable_precise_upscale=True
    )
    keys, descriptors = sift.detectAndCompute(equalised, None)
    if len(keys) < _MIN_INLIERS:
        return _Features(np.zeros((0, 2)), np.zeros((0, 128), np.uint8), np.zeros(0))
    pixels = np.asarray(cv2.KeyPoint.convert(keys))
    column, row = pixels.astype(int).T
    brightness = cv2.blur(grey, (max(width // 40, 3),) * 2)[row, column]
    points = (pixels + 0.5 - (width / 2, height / 2)) * (1, -1) / max(width, height)
    return _Features(points, np.asarray(descriptors, np.uint8), brightness)


def _match(a: _Features, b: _Features) -> tuple[np.ndarray, np.ndarray] | None:
    """The indices of ``TIES`` matching features in each photo, if one view of a plane explains enough."""
    if not len(a.points) or not len(b.points):
        return None
    first, second = (
        np.sqrt(d / (d.sum(1, keepdims=True) + 1))
        for d in (own.descriptors.astype(np.float32) for own in (a, b))
    )
    likeness = first @ second.T
    rows, best = np.arange(len(first)), likeness.argmax(1)
    top = likeness[rows, best]
    mutual = top >= likeness.max(0)[best]
    likeness[rows, best] = 0
    # A feature that repeats from row to row has a close runner-up, and is not used.
    rows = rows[mutual & (1 - top < 0.85**2 * (1 - likeness.max(1)))]
    if len(rows) < _MIN_INLIERS:
        return None
    warp, inliers = cv2.findHomography(
        a.points[rows] * 1000, b.points[best[rows]] * 1000, cv2.USAC_DEFAULT, 3.0, maxIters=3000
    )
    if warp is None:
        return None
    rows = rows[inliers.ravel() > 0]
    if len(np.unique(a.points[rows], axis=0)) < _MIN_INLIERS:
        return None
    spread = [own - own.mean(0) for own in (a.points[rows], b.points[best[rows]])]
    linear = np.linalg.lstsq(spread[0], spread[1], rcond=None)[0]
    stretch = np.linalg.svd(linear, compute_uv=False)
    if np.linalg.det(linear) <= 0 or stretch[0] > min(2.5, 1.8 * stretch[1]) or stretch[1] < 0.4:
        return None
    rows = rows[_spread_out(a.points[rows])]
    return rows, best[rows]


def _spread_out(points: np.ndarray) -> np.ndarray:
    """``TIES`` indices, each as far as can be from those before; some repeat if there are too few."""
    chosen, distance = [0], np.full(len(points), np.inf)
    for _ in range(min(TIES, len(points)) - 1):
        distance = np.minimum(distance, np.abs(points - points[chosen[-1]]).sum(1))
        chosen.append(int(distance.argmax()))
    return np.resize(chosen, TIES)
