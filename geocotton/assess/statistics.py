"""Intervals and the Getis-Ord statistic, on arrays."""

import cv2
import numpy as np
from scipy.special import ndtr

Z95 = 1.959964


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """``part / whole``, or NaN where there is no whole."""
    return np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=np.asarray(whole) > 0)


def wilson(hits: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 95% Wilson interval of a share; NaN without trials."""
    middle = hits + Z95**2 / 2
    half = Z95 * np.sqrt(ratio(hits * (trials - hits), trials) + Z95**2 / 4)
    return ((middle - half) / (trials + Z95**2)).clip(0, 1), ((middle + half) / (trials + Z95**2)).clip(0, 1)


def around(values: np.ndarray, cells: int = 1) -> np.ndarray:
    """The sum over each cell and its neighbours up to ``cells`` away."""
    return cv2.boxFilter(
        values.astype(float), -1, (2 * cells + 1,) * 2, normalize=False, borderType=cv2.BORDER_CONSTANT
    )


def getis_ord(values: np.ndarray) -> np.ndarray:
    """Gi* z-scores of a grid, with each cell's eight neighbours. NaN cells take no part."""
    known = np.isfinite(values)
    n = int(known.sum())
    if n < 2 or values[known].std() < 1e-9:
        return np.where(known, 0.0, np.nan)
    weights = around(known)
    spread = values[known].std() * np.sqrt(weights * (n - weights) / (n - 1))
    z = np.nan_to_num(ratio(around(np.where(known, values, 0)) - values[known].mean() * weights, spread))
    return np.where(known, z, np.nan)


def _false_discovery_rates(chances: np.ndarray) -> np.ndarray:
    """As ``scipy.stats.false_discovery_control``, whose import takes longer than judging a field."""
    order, rates = np.argsort(-chances), np.empty(len(chances))
    ranks = np.arange(len(chances), 0, -1)
    rates[order] = np.minimum.accumulate(chances[order] * len(chances) / ranks)
    return rates


def confidence_bins(z: np.ndarray) -> np.ndarray:
    """-3..3: the sign of ``z``, times 1, 2 or 3 for 90%, 95% or 99% after Benjamini-Hochberg."""
    known, adjusted = np.isfinite(z), np.ones(np.shape(z))
    adjusted[known] = _false_discovery_rates(2 * ndtr(-np.abs(z[known])))
    return np.sign(z) * sum(adjusted <= level for level in (0.1, 0.05, 0.01))
