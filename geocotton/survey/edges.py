"""Decoding only once the tiles of a file that two neighbouring blocks both need."""

import threading
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from rasterio.windows import Window

_MOST_BYTES = 96 << 20
"""Enough for a row of RGBA tiles 45,000 pixels long. Past it, the oldest are decoded again."""


class EdgeTiles:
    """Tiles of one file that a read used only in part, each kept until another read takes it.

    GDAL's own cache cannot serve, since it belongs to a dataset that only one thread may use.
    """

    def __init__(self) -> None:
        self._tiles: dict[tuple[int, int], np.ndarray] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Each worker starts with an empty one."""
        return EdgeTiles, ()

    def read(self, dataset: Any, bands: list[int], window: Window) -> np.ndarray:
        """The same as ``dataset.read``. Every call must name the same bands."""
        stack = np.empty((len(bands), window.height, window.width), dataset.dtypes[bands[0] - 1])
        for tile in _tiles_under(dataset, window):
            part = tile.intersection(window)
            if part == tile:
                dataset.read(bands, window=tile, out=_cut(stack, window, part))
            else:
                _cut(stack, window, part)[:] = _cut(self._shared(dataset, bands, tile), tile, part)
        return stack

    def _shared(self, dataset: Any, bands: list[int], tile: Window) -> np.ndarray:
        corner = tile.col_off, tile.row_off
        with self._lock:
            if corner in self._tiles:
                return self._tiles.pop(corner)
        pixels = dataset.read(bands, window=tile)
        with self._lock:
            self._tiles[corner] = pixels
            if len(self._tiles) * pixels.nbytes > _MOST_BYTES:
                del self._tiles[next(iter(self._tiles))]
        return pixels


def _tiles_under(dataset: Any, window: Window) -> Iterator[Window]:
    """Small tiles count in groups, since each read has a fixed cost."""
    height, width = (side * max(512 // side, 1) for side in dataset.block_shapes[0])
    (top, bottom), (left, right) = window.toranges()
    for y, x in product(range(top - top % height, bottom, height), range(left - left % width, right, width)):
        yield Window(x, y, min(width, dataset.width - x), min(height, dataset.height - y))


def _cut(stack: np.ndarray, whole: Window, part: Window) -> np.ndarray:
    top, left = part.row_off - whole.row_off, part.col_off - whole.col_off
    return stack[:, top : top + part.height, left : left + part.width]
