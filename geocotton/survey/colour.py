"""Sorting pixels into green canopy, discoloured canopy, open bolls and the rest, without labels."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

COLOUR_GSD_M = 0.04
"""About a third of a leaf: noise and thin straw average out, and leaves do not."""
_LEVELS = 64
_CHROMA_BINS = 128


class Cover(IntEnum):
    UNSEEN = 0
    GROUND = 1
    GREEN = 2
    YELLOW = 3
    RED = 4
    BROWN = 5
    WHITE = 6


@dataclass(frozen=True)
class Palette:
    """The ``Cover`` of every colour, for one mosaic."""

    table: np.ndarray

    def classify(self, rgb: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """uint8 ``Cover`` of each pixel of an RGB picture at about ``COLOUR_GSD_M``."""
        red, green, blue = cv2.split(rgb >> 2)
        cover = self.table.take((red.astype(np.uint32) << 12) | (green.astype(np.uint16) << 6) | blue)
        white = cover == Cover.WHITE
        if white.any():
            # A boll is a bright speck among leaves; a pale road or stubble is not.
            plant = ((cover >= Cover.GREEN) & ~white).view(np.uint8)
            speck = cv2.morphologyEx(blue, cv2.MORPH_TOPHAT, np.ones((4, 4), np.uint8)) > 11
            cover[white & ~(speck & (cv2.boxFilter(plant, -1, (5, 5), normalize=False) >= 9))] = Cover.GROUND
        return cover & valid


def fit_palette(samples: list[tuple[np.ndarray, np.ndarray]]) -> Palette:
    """Learn a mosaic's own green and soil from RGB pictures of it, each with its validity.

    Yellow is both absolute, so that an evenly yellow field is not clean, and relative to the field's
    own green. Colours of this field's soil, and of that soil blended with green, are never sick.
    """
    empty = np.zeros((0, 3), np.uint8)
    pixels = np.vstack([empty, *(rgb[valid > 0] for rgb, valid in samples)])
    smooth = np.vstack([empty, *(rgb[(valid > 0) & _smooth(rgb)] for rgb, valid in samples)])
    hue, saturation, value = _hsv(pixels)
    leafy = _is_green(hue, saturation, value) & (hue > 68)
    leaf = np.median(pixels[leafy], axis=0) if leafy.sum() > 50 else np.array([78.0, 122, 58])
    hue, saturation, value = _hsv(smooth)
    soil = smooth[
        (value > 40) & (((hue > 3) & (hue < np.where(saturation < 0.45, 48, 40))) | (saturation < 0.2))
    ]
    soil_blue = np.percentile(soil[:, 2], 75) if len(soil) > 0.02 * len(pixels) else 0

    colours = np.indices((_LEVELS,) * 3, np.uint8).reshape(3, -1).T * np.uint8(4) + np.uint8(2)
    hue, saturation, value = _hsv(colours)
    yellow_below = np.clip(_hsv(leaf[None])[0][0] - 28, 63, 72)
    sick = (value > 55) & ~_soil_like(soil, leaf, len(pixels))[_chroma_bin(colours)]
    table = np.full(len(colours), Cover.GROUND, np.uint8)
    table[_is_green(hue, saturation, value)] = Cover.GREEN
    table[sick & (hue >= 10) & (hue < 44) & (saturation > 0.4) & (value < 190)] = Cover.BROWN
    table[sick & ((hue < 10) | (hue > 325)) & (saturation > 0.35)] = Cover.RED
    table[sick & (hue >= 44) & (hue < yellow_below) & (saturation > np.where(hue < 52, 0.45, 0.36))] = (
        Cover.YELLOW
    )
    table[(saturation < 0.17) & (colours[:, 2] > max(120, soil_blue + 10))] = Cover.WHITE
    return Palette(table)


def _hsv(rgb: np.ndarray) -> np.ndarray:
    """Hue in degrees, saturation in 0..1 and value in 0..255 of ``[n, 3]`` colours, as ``[3, n]``."""
    if not len(rgb):
        return np.zeros((3, 0))
    return cv2.cvtColor(np.ascontiguousarray(rgb, np.float32)[None], cv2.COLOR_RGB2HSV)[0].T.copy()


def _is_green(hue: np.ndarray, saturation: np.ndarray, value: np.ndarray) -> np.ndarray:
    return (hue >= 60) & (hue < 175) & (saturation > 0.15) & (value > 22)


def _smooth(rgb: np.ndarray) -> np.ndarray:
    """Where brightness varies little from pixel to pixel, as on soil and unlike in a canopy."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < 0.35 * grey


def _chroma_bin(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A colour's place by its shares of red and green, which shade does not change."""
    red, green, blue = rgb.astype(np.float32).T
    scale = (_CHROMA_BINS - 1) / (red + green + blue + 1)
    return (red * scale).astype(int), (green * scale).astype(int)


def _soil_like(soil: np.ndarray, leaf: np.ndarray, total: int) -> np.ndarray:
    """Chroma bins of the common soils, and of their blends with leaves in pixels that hold both."""
    soil = soil[:: len(soil) // 20_000 + 1]
    counts = np.zeros((_CHROMA_BINS,) * 2)
    bins = _chroma_bin(soil)
    np.add.at(counts, bins, 1)
    common = soil[counts[bins] >= max(0.004 * min(total, 20_000), 0.1 * counts.max(), 3)][::4]
    like = np.zeros(counts.shape, np.uint8)
    for share in np.linspace(0, 0.95, 16):
        like[_chroma_bin(common * (1 - share) + leaf * share)] = 1
    return cv2.dilate(like, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))) > 0
