"""What the pixels of a block say of the canopy, summed over each cell.

Nothing here decides what is sick. A pixel is only more or less a leaf, by how far its greenness stands
above this mosaic's own soil.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from affine import Affine

from geocotton.ground import apply
from geocotton.survey.bands import NDVI, RGB
from geocotton.survey.encoding import INDEX_ZERO, Pixels

CANOPY_GSD_M = 0.04
"""About a third of a leaf: noise and thin straw average out, and leaves do not."""
COARSEST_CANOPY_M = 0.3
"""The coarsest pixels at which patches have been checked on real fields."""
SEEN, LEAF, ROUGHNESS, BOLLS = "seen", "leaf", "roughness", "bolls"
GREENEST_SOIL = 0.03
"""In excess green."""

_DARK = 5
"""Added to a pixel's brightness, so that the noise in deep shade has no colour."""
# For excess green, and for NDVI: the range in which bare soils lie, and the steps above a mosaic's own
# soil at which a pixel starts to be a leaf and is wholly one.
_SOIL_GREEN, _LEAF_GREEN = (-0.06, GREENEST_SOIL), (0.025, 0.115)
_SOIL_NDVI, _LEAF_NDVI = (-0.3, 0.3), (0.05, 0.3)
_SOIL_PERCENTILE = 10
_SOIL_TO_LEAVES = 0.18
"""A green cast lifts soil above its usual range, as far as this share of the leaves' greenness."""
_BOLL_OVER_OWN, _BOLL_OVER_NEXT, _BOLL_OVER_CANOPY = 0.78, 1.8, 1.4
"""A boll is a white speck: even its weakest colour is this many times its strongest one, the weakest of
the pixels next to it, and the green of the canopy round it."""
_CUTS_IN_A_CELL = 16


def excess_green(rgb: np.ndarray) -> np.ndarray:
    """(2G - R - B) / (R + G + B): near zero for any soil, and hardly moved by the light's warmth."""
    red, green, blue = np.moveaxis(rgb.astype(np.float32), -1, 0)
    return (2 * green - red - blue) / (red + green + blue + 3 * _DARK)


def soil_level(samples: list[Pixels]) -> float:
    """The greenness of a mosaic's soil: its NDVI if it has one, else its excess green."""
    seen = [sample for sample in samples if sample.valid.any()]
    if not seen:
        return 0.0
    if NDVI in seen[0].indices:
        values = np.concatenate([s.indices[NDVI][s.valid > 0] / INDEX_ZERO - 1 for s in seen])
        lowest, highest = _SOIL_NDVI
    else:
        values = np.concatenate([excess_green(s.rgb[s.valid > 0]) for s in seen])
        lowest, highest = _SOIL_GREEN
    soil, leaves = np.percentile(values, [_SOIL_PERCENTILE, 100 - _SOIL_PERCENTILE])
    # A closed canopy shows no soil, and water or a roof is not soil: the usual range bounds both.
    return float(np.clip(soil, lowest, max(highest, _SOIL_TO_LEAVES * leaves)))


def leafiness(pixels: Pixels, soil: float) -> np.ndarray:
    """How much each pixel is a green or yellow leaf, from 0 to 255."""
    if NDVI in pixels.indices:
        start, full = (soil + step for step in _LEAF_NDVI)
        ramp = np.interp(np.arange(256) / INDEX_ZERO - 1, [start, full], [0, 255])
        return cv2.LUT(pixels.indices[NDVI], ramp.round().astype(np.uint8))
    # (excess green - start) / (full - start), arranged so that each step stays in bytes, which is fastest.
    start, full = (soil + step for step in _LEAF_GREEN)
    red, green, blue = cv2.split(pixels.rgb)
    others = cv2.addWeighted(red, 0.5, blue, 0.5, 0)
    above = cv2.addWeighted(green, 2 - start, others, -2 * (1 + start), -3 * _DARK * start)
    brightness = cv2.addWeighted(green, 1 / 3, others, 2 / 3, _DARK)
    return cv2.divide(above, brightness, scale=255 / (3 * (full - start)))


def measure_pixels(pixels: Pixels, leaf: np.ndarray, gsd_m: float) -> Iterator[tuple[str, np.ndarray]]:
    """Each measure's name and uint8 picture. Those named ``leaf_...`` are weighted by ``leaf``."""
    valid = pixels.valid
    leaf = leaf & valid
    yield SEEN, valid
    yield LEAF, leaf
    red, green, blue = colours = cv2.split(pixels.rgb)
    for name, layer in (*zip(RGB, colours, strict=True), *pixels.indices.items()):
        yield name, layer & valid
        yield f"{LEAF}_{name}", cv2.multiply(layer, leaf, scale=1 / 255)

    inner = cv2.erode(valid, np.ones((3, 3), np.uint8))  # the mask's own edge is no texture
    grey = cv2.cvtColor(pixels.rgb, cv2.COLOR_RGB2GRAY)
    yield ROUGHNESS, cv2.bitwise_and(cv2.absdiff(grey, cv2.blur(grey, (3, 3))), inner)
    if gsd_m <= 2 * CANOPY_GSD_M:  # in coarser pixels, a white speck is a glimpse of pale soil
        yield BOLLS, _bolls(red, green, blue) & inner & ~leaf


def _bolls(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    weakest, strongest = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    next_to_it = cv2.morphologyEx(weakest, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    needed = cv2.max(
        cv2.convertScaleAbs(next_to_it, alpha=_BOLL_OVER_NEXT, beta=3 * _DARK),
        cv2.convertScaleAbs(cv2.blur(green, (9, 9)), alpha=_BOLL_OVER_CANOPY),
    )
    return cv2.compare(
        weakest, cv2.max(needed, cv2.convertScaleAbs(strongest, alpha=_BOLL_OVER_OWN)), cv2.CMP_GT
    )


def sum_by_cell(
    measures: Iterator[tuple[str, np.ndarray]], shape: tuple[int, ...], to_cells: Affine
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The row and column of the first cell, and each measure's sums from there on.

    ``to_cells`` takes the pictures' pixel positions to the grid's. A sum is 1 for a whole cell of 255.
    """
    rows, columns = _cuts(to_cells, shape[0], down=True), _cuts(to_cells, shape[1], down=False)
    middles = np.stack(np.meshgrid((columns[:-1] + columns[1:]) / 2, (rows[:-1] + rows[1:]) / 2), -1)
    column, row = np.moveaxis(np.floor(apply(to_cells, middles)).astype(np.intp).clip(0), -1, 0)
    first = np.array([row.min(), column.min()])
    size = (row.max() + 1 - first[0], column.max() + 1 - first[1])
    cell = np.ravel_multi_index((row - first[0], column - first[1]), size).ravel()

    sums = {}
    for name, picture in measures:
        bands = np.empty((len(rows) - 1, shape[1]), np.int32)
        for index in range(len(bands)):
            band = picture[rows[index] : rows[index + 1]]
            cv2.reduce(band, 0, cv2.REDUCE_SUM, bands[index : index + 1], cv2.CV_32S)
        pieces = np.add.reduceat(bands, columns[:-1], axis=1, dtype=np.int64)
        total = np.bincount(cell, pieces.ravel(), size[0] * size[1]).reshape(size)
        sums[name] = (total * abs(to_cells.determinant) / 255).astype(np.float32)
    return first, sums


def _cuts(to_cells: Affine, length: int, down: bool) -> np.ndarray:
    """Where to cut one side of a picture, so that each piece lies in one cell, or very nearly."""
    if to_cells.b == to_cells.d == 0:
        step, origin = (to_cells.e, to_cells.f) if down else (to_cells.a, to_cells.c)
        piece = np.floor(origin + (np.arange(length) + 0.5) * step)
    else:
        piece = np.arange(length) // max(int(abs(to_cells.determinant) ** -0.5 / _CUTS_IN_A_CELL), 1)
    return np.concatenate([[0], np.flatnonzero(np.diff(piece)) + 1, [length]])
