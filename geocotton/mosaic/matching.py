"""Tie points between photos that GPS says are neighbours."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from geocotton.cache import Cache
from geocotton.compute import THREADS, Compute
from geocotton.graph import groups_of
from geocotton.mosaic.features import Features, find_features
from geocotton.mosaic.flight import Flight
from geocotton.mosaic.pair import TIES, tie_points
from geocotton.mosaic.reduced import THUMBNAIL_PX, ReducedPhotos

_SECTORS = 8
_FIRM = 2
"""So many pairs put a photo in a loop, where a wrong match shows."""
_CLOSE = 0.6
"""Of a photo's long side. Photos further apart share little, and thorough features seldom tie them."""
_MOST_PAIRS = 600
"""In one task, which is what an interruption can lose."""
_Part = dict[str, np.ndarray]
"""What a task finds, as the cache keeps it: ties, and the numbers and thumbnails of its photos."""


@dataclass(frozen=True)
class Ties:
    """Matched points, measured from a photo's centre, y up, in shares of its long side."""

    pairs: np.ndarray
    """``[P, 2]`` photo numbers."""
    points: np.ndarray
    """``[P, 2, TIES, 2]``: in the first photo and in the second."""

    def __getitem__(self, chosen: np.ndarray | slice) -> "Ties":
        return Ties(self.pairs[chosen], self.points[chosen])

    @classmethod
    def joined(cls, parts: list["Ties"]) -> "Ties":
        """In the order of the pairs, however they were shared out."""
        whole = cls(
            np.concatenate([np.zeros((0, 2), int), *(part.pairs for part in parts)]),
            np.concatenate([np.zeros((0, 2, TIES, 2), np.float32), *(part.points for part in parts)]),
        )
        return whole[np.lexsort(whole.pairs.T[::-1])]


@dataclass(frozen=True)
class _Finder:
    """Finds the features of a photo by its number."""

    paths: list[Path]
    reduced: ReducedPhotos
    thorough: bool

    def __call__(self, photo: int) -> Features:
        return _features(self.reduced, self.paths[photo], self.thorough)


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


def match_flight(
    flight: Flight, reduced: ReducedPhotos, compute: Compute, cache: Cache
) -> tuple[Ties, np.ndarray]:
    """Try all neighbours with quick features, and then with thorough ones where the flight is loose.

    Beside the ties come the photos' thumbnails, which are black for those without neighbours.
    """
    untried, paths = neighbours(flight), [photo.path for photo in flight.photos]
    thumbnails = np.zeros((len(flight.photos), THUMBNAIL_PX, THUMBNAIL_PX, 3), np.uint8)
    ties = Ties.joined([])
    pairs, thorough = untried, False
    while len(pairs):
        parts = _match_pairs(flight, pairs, _Finder(paths, reduced, thorough), compute, cache)
        ties = Ties.joined([ties, *(Ties(part["pairs"], part["points"]) for part in parts)])
        for part in parts:
            thumbnails[part["photos"]] = part["thumbnails"]
        untried = _without(untried, pairs if thorough else ties.pairs)
        pairs, thorough = untried[_worth_trying(flight, untried, ties.pairs)], True
    _features.cache_clear()
    return ties, thumbnails


def _without(pairs: np.ndarray, others: np.ndarray) -> np.ndarray:
    return pairs[~np.isin(pairs @ (1, 1j), others @ (1, 1j))]


def _worth_trying(flight: Flight, pairs: np.ndarray, tied: np.ndarray) -> np.ndarray:
    """Pairs that would hold a photo that is not yet firm from close by, or join two firm parts."""
    count = len(flight.xy)
    part = groups_of(tied, count)[pairs]
    loose = (np.bincount(tied.ravel(), minlength=count) < _FIRM)[pairs].any(1)
    reach_m = _CLOSE * flight.footprint_m[0] if flight.footprint_m else np.inf
    close = np.linalg.norm(flight.xy[pairs[:, 0]] - flight.xy[pairs[:, 1]], axis=1) < reach_m
    return np.where(loose, close, part[:, 0] != part[:, 1])


def _match_pairs(
    flight: Flight, pairs: np.ndarray, finder: _Finder, compute: Compute, cache: Cache
) -> list[_Part]:
    """Each task takes one part of the field, so that features never leave the worker that found them.

    Photos between two parts may be searched for both, so the parts are as few as keep the workers busy.
    """
    most = int(np.clip(len(pairs) // _workers(compute) + 1, 16, _MOST_PAIRS))
    groups = _split(pairs, flight.xy[pairs].mean(1), most)
    names = [f"ties-{finder.thorough}-{hashlib.sha256(group.tobytes()).hexdigest()[:16]}" for group in groups]
    parts = {index: saved for index, name in enumerate(names) if (saved := cache.get(name))}
    todo = [index for index in range(len(groups)) if index not in parts]

    def receive(position: int, part: _Part) -> None:
        parts[todo[position]] = part
        cache.put(names[todo[position]], part)

    step = "Matching difficult photos" if finder.thorough else "Matching photos"
    compute.each(step, _match_group, finder, [groups[index] for index in todo], receive)
    return list(parts.values())


def _workers(compute: Compute) -> int:
    return THREADS if compute.client is None else max(sum(compute.client.nthreads().values()), 1)


def _split(pairs: np.ndarray, places: np.ndarray, most: int) -> list[np.ndarray]:
    """Compact groups, each in order along its longer side."""
    order = np.argsort(places[:, np.ptp(places, axis=0).argmax()], kind="stable")
    if len(pairs) <= most:
        return [pairs[order]]
    return [group for half in np.array_split(order, 2) for group in _split(pairs[half], places[half], most)]


@lru_cache(24)
def _features(reduced: ReducedPhotos, path: Path, thorough: bool) -> Features:
    """The latest are remembered, since the task beside this one may want them too."""
    return find_features(reduced.get(path), thorough)


def _match_group(finder: _Finder, pairs: np.ndarray) -> _Part:
    """A photo's features are held from its first pair to its last."""
    held: dict[int, Features] = {}
    uses_left = Counter(pairs.ravel().tolist())
    thumbnails: dict[int, np.ndarray] = {}
    parts = []
    for pair in pairs.tolist():
        held |= {index: finder(index) for index in pair if index not in held}
        ends = [held[index] for index in pair]
        thumbnails |= {index: held[index].thumbnail for index in pair}
        if pixels := tie_points(ends[0], ends[1], finder.thorough):
            points = [end.centred(own) for end, own in zip(ends, pixels, strict=True)]
            parts.append(Ties(np.array([pair]), np.array([points], np.float32)))
        uses_left.subtract(pair)
        held = {index: features for index, features in held.items() if uses_left[index]}
    seen = {"photos": np.array(list(thumbnails)), "thumbnails": np.array(list(thumbnails.values()))}
    return vars(Ties.joined(parts)) | seen
