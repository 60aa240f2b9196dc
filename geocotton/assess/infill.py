"""Filling the holes that chance leaves in a patch of sick plants, without widening the patch."""

import cv2
import numpy as np
from scipy.special import bdtr

from geocotton.assess.statistics import around

_CHANCE = 0.002
"""How often a sample of sick crop may pass for a healthier one."""
_ROUNDS = 4
_LINES = (np.ones((1, 5)), np.ones((5, 1)), np.eye(5), np.eye(5)[::-1])
"""The four lines of five cells through a cell."""
_ALONE = np.ones((1, 1))


def filled_in(
    hot: np.ndarray, candidates: np.ndarray, plants: np.ndarray, sick: np.ndarray, crop: np.ndarray
) -> np.ndarray:
    """``hot``, and the ``candidates`` that lie among hot cells and could be as sick as the crop near them."""
    may_join = candidates & ~hot
    if not may_join.any():
        return hot
    may_join[may_join] = _short_by_chance(plants, sick, may_join)
    for _ in range(_ROUNDS):
        voters = (plants > 0) | hot
        votes, neighbours = around(hot), around(voters) - voters
        outvoted = (votes >= 0.5 * neighbours) & (votes >= np.where(crop, 1, 5))
        # At a field's edge the side of a patch is a majority too, so a majority alone would spread it.
        enclosed = _between(hot) | (votes == neighbours)
        hot = hot | (may_join & outvoted & enclosed)
    return hot


def _between(hot: np.ndarray) -> np.ndarray:
    """Whether some line through each cell meets hot cells on both sides of it."""
    between = np.zeros_like(hot)
    for line in _LINES:
        arm = line.copy()
        arm.flat[arm.size // 2 :] = 0
        between |= (_count(hot, arm) > 0) & (_count(hot, np.flip(arm)) > 0)
    return between


def _short_by_chance(plants: np.ndarray, sick: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Whether each ``asked`` cell's plants could be a sample of the crop within two cells of it.

    One cell seldom has enough plants to show otherwise, so each line through it must pass as well.
    """
    rate = (around(sick, 2)[asked] / around(plants, 2)[asked]).clip(0, 1)
    chances = [
        bdtr(_count(sick, sample)[asked], _count(plants, sample)[asked], rate) for sample in (_ALONE, *_LINES)
    ]
    return np.min(chances, axis=0) >= _CHANCE


def _count(values: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """The whole sum over the cells that ``shape`` marks, when it is centred on each cell."""
    sums = cv2.filter2D(values.astype(np.float32), -1, shape, borderType=cv2.BORDER_CONSTANT)
    return sums.round().astype(np.int32)
