"""Merging the boxes that neighbouring windows report for one plant."""

import numpy as np
import shapely

from geocotton.graph import groups_of
from geocotton.inference.detector import Boxes
from geocotton.survey.windows import Tiling

_CUT_PX = 3.0
"""A box this near its window's edge may go on beyond it."""
_SAME_IOU = 0.45


def merge_seams(found: Boxes, tiling: Tiling) -> tuple[np.ndarray, np.ndarray]:
    """One box for each plant, in the whole picture's pixels, and its ``[n, C]`` scores.

    Boxes of one window are never merged. Boxes of two windows are one plant if they agree on the
    ground that both windows saw. The plant takes the uncut box deepest in its window, or the union
    of the pieces if all are cut. It is kept if a window that saw it answers for its centre, so two
    windows that divide a closed row differently do not count it twice.
    """
    if not len(found.xyxy):
        return np.zeros((0, 4)), found.scores
    frames = tiling.bounds(found.window)
    boxes = found.xyxy + frames[:, [0, 1, 0, 1]]
    inner = np.hstack([found.window > 0, found.window < np.subtract(tiling.counts, 1)])
    depth = np.where(inner, np.abs(boxes - frames), np.inf).min(1)

    pairs = _pairs(boxes, frames, found.window, np.flatnonzero(depth < tiling.overlap_px))
    plant = groups_of(pairs.T, len(boxes))
    count = plant.max() + 1

    area = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    order = np.lexsort((-area, -np.where(depth > _CUT_PX, depth, 0), plant))
    starts = np.searchsorted(plant[order], np.arange(count))
    best = order[starts]
    union = np.hstack(
        [np.minimum.reduceat(boxes[order, :2], starts), np.maximum.reduceat(boxes[order, 2:], starts)]
    )
    merged = np.where((depth[best] > _CUT_PX)[:, None], boxes[best], union).clip(
        0, [tiling.width, tiling.height] * 2
    )

    owner = tiling.owner((merged[:, :2] + merged[:, 2:]) / 2)
    kept = np.bincount(plant, (owner[plant] == found.window).all(1), count) > 0
    kept &= (merged[:, 2:] > merged[:, :2]).all(1)
    return merged[kept], found.scores[best[kept]]


def _pairs(boxes: np.ndarray, frames: np.ndarray, window: np.ndarray, seam: np.ndarray) -> np.ndarray:
    """``[2, n]`` indices of matching boxes, found one row of windows at a time."""
    seam = seam[np.argsort(window[seam, 1], kind="stable")]
    rows = window[seam, 1]
    pairs = [np.zeros((2, 0), int)]
    for row in np.unique(rows):
        start, middle, end = np.searchsorted(rows, [row, row + 1, row + 2])
        near = seam[start:end]
        shapes = shapely.box(*boxes[near].T)
        a, b = shapely.STRtree(shapes).query(shapes[: middle - start])
        a, b = near[a[a < b]], near[b[a < b]]
        apart = (window[a] != window[b]).any(1)
        pairs.append(_best_matches(boxes, frames, window, a[apart], b[apart]))
    return np.hstack(pairs)


def _best_matches(
    boxes: np.ndarray, frames: np.ndarray, window: np.ndarray, a: np.ndarray, b: np.ndarray
) -> np.ndarray:
    """Keep the candidates that are each other's best match between their two windows."""
    shared = _intersection(frames[a], frames[b])
    seen_a, seen_b = _intersection(boxes[a], shared), _intersection(boxes[b], shared)
    both = _area(_intersection(seen_a, seen_b))
    iou = both / (_area(seen_a) + _area(seen_b) - both + 1e-9)
    order = np.argsort(-iou, kind="stable")[: np.count_nonzero(iou >= _SAME_IOU)]
    a, b = a[order], b[order]
    ends = np.column_stack([np.stack([a, b], 1).ravel(), window[np.stack([b, a], 1).ravel()]])
    favourite = np.zeros(len(ends), bool)
    favourite[np.unique(ends, axis=0, return_index=True)[1]] = True
    return np.stack([a, b])[:, favourite.reshape(-1, 2).all(1)]


def _intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.hstack([np.maximum(a[:, :2], b[:, :2]), np.minimum(a[:, 2:], b[:, 2:])])


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).clip(0).prod(1)
