"""A photo at a fraction of its size. The flight check decodes it, and keeps it for matching."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from geocotton.cache import Cache
from geocotton.photos import at_most, load_rgb

_LEAST_PX, _MOST_PX = 850, 1700
"""The long side. Any large JPEG decodes to this range without being resized."""
THUMBNAIL_PX = 48


@dataclass(frozen=True)
class Reduced:
    grey: np.ndarray
    thumbnail: np.ndarray
    """The photo's colours, blurred, and squeezed into a square."""
    chroma: np.ndarray
    """One number: the greatest difference between the channels of a pixel."""


def reduce_photo(path: Path) -> Reduced:
    rgb = at_most(load_rgb(path, _LEAST_PX), _MOST_PX)
    return Reduced(
        cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), _thumbnail(rgb), np.ptp(rgb[::8, ::8], axis=2).max()
    )


@dataclass(frozen=True)
class ReducedPhotos:
    """Kept on disk, since a long flight's would not fit in memory."""

    cache: Cache

    def keep(self, path: Path, reduced: Reduced) -> None:
        self.cache.put(_name(path), vars(reduced))

    def get(self, path: Path) -> Reduced:
        """A worker that cannot see the cache's folder decodes the photo again."""
        saved = self.cache.get(_name(path))
        return Reduced(**saved) if saved else reduce_photo(path)


def _name(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()


def _thumbnail(rgb: np.ndarray) -> np.ndarray:
    while max(rgb.shape) > 6 * THUMBNAIL_PX:  # halving is much quicker than other reductions
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    blurred = cv2.GaussianBlur(rgb, (0, 0), 0.6 * max(rgb.shape) / THUMBNAIL_PX)
    return cv2.resize(blurred, (THUMBNAIL_PX, THUMBNAIL_PX))
