"""Telling ground that should carry crop from headlands, roads, tracks and alleys, by its shape."""

from functools import cache

import cv2
import numpy as np
from scipy import ndimage

_BRIDGED_M = 12.0
"""Bare ground up to this wide, between plants, was planted even if it is open on one side."""
_TRACK_LENGTH_M, _TRACK_WIDTH_M = 16.0, 5.0
"""A bare strip at least this long, and no wider than this, was left on purpose."""
_DIRECTIONS = 64


def planted_ground(standing: np.ndarray, cell_m: float) -> np.ndarray:
    """The cells with ``standing`` plants, with the holes and narrow bays among them."""
    disc = _disc(_BRIDGED_M, cell_m)
    margin = len(disc)
    closed = cv2.morphologyEx(np.pad(standing, margin).astype(np.uint8), cv2.MORPH_CLOSE, disc)
    bare, _ = ndimage.label(closed == 0)
    return (bare != bare[0, 0])[margin:-margin, margin:-margin]


def wide_bays(planted: np.ndarray, in_field: np.ndarray, cell_m: float) -> np.ndarray:
    """The bare parts of a field that reach into its crop from the edge, and are wider than a headland.

    Only a boundary can say that they are no yard or neighbour's land. The corners round a pivot are no bays.
    """
    hull = np.zeros(planted.shape, np.uint8)
    if planted.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(planted.astype(np.uint8))), (1,))
    bare, disc = hull & in_field & ~planted, _disc(_BRIDGED_M, cell_m)
    cores = cv2.morphologyEx(bare, cv2.MORPH_OPEN, disc, borderValue=(0,))
    return (bare & cv2.dilate(cores, disc)) > 0


def lost_to_tracks(loss: np.ndarray, cell_m: float) -> np.ndarray:
    """How much of each cell's ``loss`` of canopy belongs to a long, narrow, straight strip.

    ``loss`` is NaN where it is not known. A strip may run on into such ground, as a track meets a headland.
    """
    return (_along_lines(loss, cell_m) - _round_about(loss, cell_m)).clip(0)


def _round_about(loss: np.ndarray, cell_m: float) -> np.ndarray:
    """The median loss over ground so wide that a track is the smaller part of it."""
    side = _odd_cells(2 * (_TRACK_WIDTH_M + cell_m), cell_m)
    padded = np.pad(loss, side, constant_values=np.nan)
    # As many lowest as highest values in the unknown cells leave the median to the known ones.
    filled = np.where(np.isnan(padded), np.indices(padded.shape).sum(0) % 2, padded)
    as_bytes = (255 * filled.clip(0, 1)).round().astype(np.uint8)  # as OpenCV needs
    return cv2.medianBlur(as_bytes, side)[side:-side, side:-side] / 255


def _along_lines(loss: np.ndarray, cell_m: float) -> np.ndarray:
    """The most loss that holds all along some straight line, as long as a track, through each cell."""
    known = np.isfinite(loss)
    open_ended = np.where(known, loss, 1).astype(np.float32)
    along = np.zeros(loss.shape, np.float32)
    for line in _lines(_odd_cells(_TRACK_LENGTH_M, cell_m) // 2):
        # A mean of three cells along the line, so that one weed does not break a track in two.
        middle = slice(max(len(line) // 2 - 1, 0), len(line) // 2 + 2)
        steady = cv2.filter2D(open_ended, -1, line[middle, middle] / line[middle, middle].sum())
        along = np.maximum(along, cv2.dilate(cv2.erode(steady, line) * known, line))
    return np.fmin(along, loss)


def _odd_cells(metres: float, cell_m: float) -> int:
    return int(metres / cell_m) | 1


def _disc(width_m: float, cell_m: float) -> np.ndarray:
    reach = max(_odd_cells(width_m, cell_m) // 2, 1)
    return (np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1]) <= reach + 0.5).astype(np.uint8)


@cache
def _lines(reach: int) -> np.ndarray:
    """``[n, side, side]``: each straight line that runs ``reach`` cells either way from the middle."""
    lines = np.zeros((_DIRECTIONS, 2 * reach + 1, 2 * reach + 1), np.uint8)
    for line, angle in zip(lines, np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS, strict=True):
        along = np.array([np.sin(angle), np.cos(angle)])
        longest = np.abs(along).max()
        steps = round(reach * longest)
        row, column = np.round(np.arange(-steps, steps + 1) * along[:, None] / longest).astype(int) + reach
        line[row, column] = 1
    return np.unique(lines, axis=0)
