"""Finding patches of any size on a grid: small ones that are strong, and faint ones that are wide."""

import math

import cv2
import numpy as np
from scipy import ndimage
from scipy.special import ndtri

from geocotton.assess.statistics import ratio

EIGHT_WAYS = np.ones((3, 3), bool)
_WIDER_SCALES = ((2.5, 0.8), (6.0, 0.6), (15.0, 0.6))
"""Metres over which cells are averaged, and the share of the threshold that the average must reach."""
_EDGE = 0.6
"""A patch goes on outwards while its cells reach this share of what its core had to."""
CHANCE_PATCHES = 0.1
"""How many patches a field's own unevenness may give by chance, at each scale."""
_BETTER_HALF_SPREAD = 0.55
"""The median difference between two values from one half of a normal distribution, in its deviations."""
_FEWEST_PAIRS = 10
_BLOCK_M, _FEWEST_BLOCKS, _QUIET_BLOCKS, _ABOVE_USUAL_WORST = 24.0, 16, 25, 1.4
"""A patch must be this much worse than the worst spot of most blocks of the field; see ``_usual_worst``."""
_SPECK_CELLS, _SPECK_M2 = 3, (3.0, 12.0)
"""A speck has no more symptoms in all than this many cells at the threshold, kept within these areas."""


def row_scale_m(cell_m: float) -> float:
    """The least averaging after which it no longer matters how many rows a cell happens to hold."""
    return min(max(cell_m / 2, 0.5), 1.0)


def averaged(values: np.ndarray, weights: np.ndarray, scale_cells: float) -> np.ndarray:
    """A Gaussian mean round each cell, of the values that are known. NaN where none is near."""

    def blurred(layer: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(layer.astype(np.float32), (0, 0), scale_cells, borderType=cv2.BORDER_CONSTANT)

    known = np.isfinite(values)
    weights = np.where(known, weights, 0)
    return ratio(blurred(np.where(known, values, 0) * weights), blurred(weights))


def standing_out(symptom: np.ndarray, weights: np.ndarray, ground: np.ndarray, cell_m: float) -> np.ndarray:
    """The cells of ``ground`` that lie in a patch. ``symptom`` is 0 for healthy crop and 1 at the threshold.

    A wider scale adds only ground that is poor in itself, so a strong patch does not spread round about.
    """
    found = np.zeros(symptom.shape, bool)
    for scale_m, least in ((row_scale_m(cell_m), 1.0), *_WIDER_SCALES):
        scale = scale_m / cell_m
        level = averaged(symptom, weights, scale)
        judged = ground & np.isfinite(level)
        if not (level[judged] > least).any():
            continue
        needed = max(least, _chance_peak(level, judged, scale, least), _usual_worst(level, judged, cell_m))
        the_rest = averaged(symptom, weights * ~found, scale) if found.any() else level
        room = judged & ~found & (the_rest > _EDGE * needed)
        if least < 1:  # averaging has smeared the edge, which lies at half the height of the patch beside it
            room &= (
                the_rest >= ndimage.maximum_filter(np.where(room, the_rest, 0), 2 * round(2 * scale) + 1) / 2
            )
        found |= _grown_from(room & (the_rest > needed), room)
    return found


def without_specks(found: np.ndarray, symptom: np.ndarray, cell_m: float) -> np.ndarray:
    """``found`` without the patches that hold too little ``symptom`` in all to be worth a walk."""
    labels, _ = ndimage.label(found, EIGHT_WAYS)
    amount_m2 = np.bincount(labels.ravel(), np.nan_to_num(symptom).ravel()) * cell_m**2
    return found & (amount_m2 > np.clip(_SPECK_CELLS * cell_m**2, *_SPECK_M2))[labels]


def filled_in(found: np.ndarray, ground: np.ndarray, cell_m: float) -> np.ndarray:
    """``found`` with the pinholes and notches that chance leaves in a wide patch."""
    for scale_m, _ in _WIDER_SCALES[:2]:
        found = found | (ground & (averaged(found.astype(np.float32), ground, scale_m / cell_m) > 2 / 3))
    return found


def _grown_from(cores: np.ndarray, room: np.ndarray) -> np.ndarray:
    labels, count = ndimage.label(room, EIGHT_WAYS)
    return (np.bincount(labels[cores], minlength=count + 1) > 0)[labels]


def _chance_peak(level: np.ndarray, ground: np.ndarray, scale_cells: float, least: float) -> float:
    """How high the unevenness of healthy crop would reach by chance, somewhere in a field of this size.

    It is measured between nearby cells in the better half of those under ``least``, so that patches do not
    count toward it.
    """
    under = level[ground & (level <= least)]
    better = np.where(ground & (level <= (np.median(under) if len(under) else least)), level, np.nan)
    lag = max(round(3 * scale_cells), 1)
    steps = np.abs(
        np.concatenate([(better[lag:] - better[:-lag]).ravel(), (better[:, lag:] - better[:, :-lag]).ravel()])
    )
    steps = steps[np.isfinite(steps)]
    if len(steps) < _FEWEST_PAIRS:
        return 0.0
    separate_places = max(ground.sum() / max(4 * math.pi * scale_cells**2, 1), 1)
    return float(np.median(steps) / _BETTER_HALF_SPREAD * -ndtri(CHANCE_PATCHES / separate_places))


def _usual_worst(level: np.ndarray, ground: np.ndarray, cell_m: float) -> float:
    """Skips, alleys and weak plants that recur all over a field are its nature, however far from normal."""
    side = max(round(_BLOCK_M / cell_m), 1)
    padding = [(0, -length % side) for length in level.shape]
    blocks = np.pad(np.where(ground, level, -np.inf), padding, constant_values=-np.inf)
    blocks = blocks.reshape(len(blocks) // side, side, -1, side)
    worst = blocks.max((1, 3))[np.isfinite(blocks).mean((1, 3)) > 0.5]
    return (
        _ABOVE_USUAL_WORST * float(np.percentile(worst, _QUIET_BLOCKS))
        if len(worst) >= _FEWEST_BLOCKS
        else 0.0
    )
