"""Putting a mosaic and its overviews together from pieces that come in any order, in bounded memory."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from geocotton.compute import THREADS
from geocotton.mosaic.cog import TILE_PX, Sheet, Tile, blank_tile, compress, write_cog

_MOST_IN_MEMORY = 128
"""Unfinished tiles, of 1 MB each. Others wait on disk."""
_FINISHED_AT_ONCE = 32


@dataclass(frozen=True)
class Piece:
    """A part of one tile."""

    tile: Tile
    left: int
    top: int
    pixels: np.ndarray
    """RGBA, which is opaque where this piece paints and zero elsewhere. No pixel is painted twice."""


class Assembly:
    """As soon as a tile is painted all over, it is compressed and becomes a piece of the overview."""

    def __init__(self, sheet: Sheet, folder: Path, spool: BinaryIO, pool: Executor) -> None:
        self._sheet, self._folder, self._spool, self._pool = sheet, folder, spool, pool
        self._in_memory: dict[Tile, np.ndarray] = {}
        self._on_disk: dict[Tile, Path] = {}
        self._spooled: dict[Tile, tuple[int, int]] = {}
        """The offset and size of each finished tile."""

    def add(self, pieces: Iterable[Piece]) -> None:
        full = {}
        for piece in pieces:
            pixels = self._take(piece.tile)
            rows, columns, _ = piece.pixels.shape
            pixels[piece.top : piece.top + rows, piece.left : piece.left + columns] |= piece.pixels
            if _opaque(pixels):
                full[piece.tile] = pixels
            else:
                self._keep(piece.tile, pixels)
        if full:
            self._finish(full)

    def write(self, path: Path) -> None:
        """Finish the tiles at the mosaic's edge, which never fill, and write the file."""
        for level in range(self._sheet.levels):
            waiting = [tile for tile in (*self._in_memory, *self._on_disk) if tile.level == level]
            for start in range(0, len(waiting), _FINISHED_AT_ONCE):
                self._finish({tile: self._take(tile) for tile in waiting[start : start + _FINISHED_AT_ONCE]})
        blank = compress(blank_tile())
        write_cog(path, self._sheet, lambda tile: self._read(tile) if tile in self._spooled else blank)

    def _take(self, tile: Tile) -> np.ndarray:
        if tile in self._in_memory:
            return self._in_memory.pop(tile)
        if tile in self._on_disk:
            path = self._on_disk.pop(tile)
            pixels = np.fromfile(path, np.uint8).reshape(TILE_PX, TILE_PX, 4)
            path.unlink()
            return pixels
        return blank_tile()

    def _keep(self, tile: Tile, pixels: np.ndarray) -> None:
        self._in_memory[tile] = pixels
        if len(self._in_memory) > _MOST_IN_MEMORY:
            oldest = next(iter(self._in_memory))
            self._on_disk[oldest] = self._folder / f"{oldest.level}-{oldest.row}-{oldest.column}.rgba"
            self._on_disk[oldest].write_bytes(self._in_memory.pop(oldest).data)

    def _finish(self, tiles: dict[Tile, np.ndarray]) -> None:
        contents = self._pool.map(compress, tiles.values())
        overviews = [_overview(*item) for item in tiles.items() if item[0].level + 1 < self._sheet.levels]
        for tile, content in zip(tiles, contents, strict=True):
            self._spooled[tile] = self._spool.seek(0, os.SEEK_END), len(content)
            self._spool.write(content)
        self.add(overviews)

    def _read(self, tile: Tile) -> bytes:
        offset, size = self._spooled[tile]
        self._spool.seek(offset)
        return self._spool.read(size)


@contextmanager
def assembling(path: Path, sheet: Sheet) -> Iterator[Assembly]:
    """An empty mosaic, which is written to ``path`` after the block. Scratch files go beside ``path``."""
    with path.with_name("tiles.spool").open("w+b") as spool, ThreadPoolExecutor(THREADS) as pool:
        assembly = Assembly(sheet, path.parent, spool, pool)
        yield assembly
        assembly.write(path)


def _opaque(pixels: np.ndarray) -> bool:
    return bool(cv2.extractChannel(pixels, 3).min() == 255)


def _overview(tile: Tile, pixels: np.ndarray) -> Piece:
    """Each pixel is the mean of the painted ones in a square of four."""
    half = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if not _opaque(half):
        half = cv2.divide(half, cv2.merge([cv2.extractChannel(half, 3)] * 4), scale=255)
    (row, lower), (column, right) = divmod(tile.row, 2), divmod(tile.column, 2)
    return Piece(Tile(tile.level + 1, row, column), right * TILE_PX // 2, lower * TILE_PX // 2, half)
