"""The regular grid of overlapping windows that covers a picture, and its blocks of work."""

import math
from dataclasses import dataclass

import numpy as np

MIN_OVERLAP_PX = 32


@dataclass(frozen=True)
class Tiling:
    """Windows of ``tile_px`` every ``stride_px``. The last ones run past the edge and are padded."""

    width: int
    height: int
    tile_px: int
    stride_px: int

    @classmethod
    def covering(
        cls, width: int, height: int, tile_px: int, overlap_percent: int, multiple: int = 1
    ) -> "Tiling":
        """``multiple`` divides the stride, so that blocks also split a coarser grid cleanly."""
        overlap = max(tile_px * overlap_percent // 100, MIN_OVERLAP_PX)
        return cls(width, height, tile_px, max((tile_px - overlap) // multiple, 1) * multiple)

    @property
    def overlap_px(self) -> int:
        return self.tile_px - self.stride_px

    @property
    def counts(self) -> tuple[int, int]:
        """Columns and rows of windows."""
        across, down = (
            max(math.ceil((side - self.overlap_px) / self.stride_px), 1) for side in (self.width, self.height)
        )
        return across, down

    def all_windows(self) -> np.ndarray:
        """``[n, 2]`` column and row of every window."""
        return np.indices(self.counts[::-1], np.int32).reshape(2, -1)[::-1].T

    def bounds(self, windows: np.ndarray) -> np.ndarray:
        """``[n, 4]`` left, top, right, bottom in pixels."""
        corner = windows.astype(float) * self.stride_px
        return np.hstack([corner, corner + self.tile_px])

    def owner(self, points: np.ndarray) -> np.ndarray:
        """The one window that answers for each ``[n, 2]`` point: overlaps are split down the middle."""
        index = (points - self.overlap_px / 2) // self.stride_px
        return index.clip(0, np.subtract(self.counts, 1)).astype(np.int32)


@dataclass(frozen=True)
class Block:
    """One task's share: a rectangle of windows that is read at once."""

    left: int
    top: int
    right: int
    bottom: int
    own_width: int
    own_height: int
    """The part that the next blocks do not cover again, from the top left."""
    windows: np.ndarray

    @property
    def name(self) -> str:
        return f"{self.left}-{self.top}-{self.right}-{self.bottom}"


def plan_blocks(tiling: Tiling, windows: np.ndarray, across: int, down: int) -> list[Block]:
    """Group the wanted ``windows`` into blocks of at most ``across`` by ``down`` windows."""
    cells = windows // (across, down)
    order = np.lexsort(cells.T)
    starts = np.flatnonzero(np.diff(cells[order], axis=0).any(1)) + 1
    size = np.array([tiling.width, tiling.height])
    blocks = []
    for members in np.split(windows[order], starts) if len(windows) else []:
        first, past = members.min(0), members.max(0) + 1
        corner = first * tiling.stride_px
        end = np.minimum(past * tiling.stride_px + tiling.overlap_px, size)
        own = np.where(past == tiling.counts, size, past * tiling.stride_px) - corner
        left, top, right, bottom, width, height = (int(v) for v in (*corner, *end, *own))
        blocks.append(Block(left, top, right, bottom, width, height, members))
    return blocks


def cut_tile(image: np.ndarray, left: int, top: int, tile_px: int) -> np.ndarray:
    """A window of ``image``, padded with black where the image ends."""
    tile = image[top : top + tile_px, left : left + tile_px]
    if tile.shape[:2] == (tile_px, tile_px):
        return tile
    padded = np.zeros((tile_px, tile_px, 3), np.uint8)
    padded[: tile.shape[0], : tile.shape[1]] = tile
    return padded
