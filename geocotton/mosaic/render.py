"""Painting the mosaic photo by photo. Each is decoded once, and warped only where it is used."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine

from geocotton.compute import Compute
from geocotton.errors import GeocottonError
from geocotton.ground import apply
from geocotton.mosaic.align import FROM_TAGS, UNPLACED, Alignment
from geocotton.mosaic.assembly import Piece, assembling
from geocotton.mosaic.camera import FOCAL, HEIGHT, to_picture
from geocotton.mosaic.cog import TILE_PX, Sheet, Tile
from geocotton.mosaic.flight import Flight
from geocotton.mosaic.light import Light
from geocotton.mosaic.seams import Claims, footprint
from geocotton.mosaic.tags import Photo
from geocotton.photos import at_most, load_rgb
from geocotton.survey.inspect import MAX_PIXELS

_LAST_RESORT = 100
_MOST_SQUARES = 600
"""Along a side of what one task paints. Only a photo that is much enlarged needs several tasks."""


@dataclass(frozen=True)
class _Canvas:
    """The mosaic in squares of ``step`` pixels. One photo owns each, and warps are exact at its middle."""

    photos: list[Photo]
    claims: Claims
    light: Light
    gsd_m: float
    step: int
    transform: Affine
    """From squares to the poses' own coordinates."""

    def middles(self, left: int, top: int, columns: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """East and north of each square in a rectangle, row by row."""
        east = self.transform.c + self.transform.a * (np.arange(left, left + columns) + 0.5)
        north = self.transform.f + self.transform.e * (np.arange(top, top + rows) + 0.5)
        return np.tile(east, rows), north.repeat(columns)


@dataclass(frozen=True)
class _Task:
    photo: int
    rivals: np.ndarray
    """The photos that overlap it, nearest first."""
    frame: tuple[int, int, int, int]
    """Left, top, columns and rows, in squares."""


def native_gsd_m(flight: Flight, alignment: Alignment) -> float:
    sizes = (
        alignment.poses[:, HEIGHT] / alignment.poses[:, FOCAL] / [photo.long_px for photo in flight.photos]
    )
    return float(f"{np.median(sizes[alignment.placed != UNPLACED]):.2g}")


def render(
    flight: Flight,
    alignment: Alignment,
    light: Light,
    gsd_m: float,
    compute: Compute,
    path: Path,
    day: date | None,
) -> None:
    """Write a cloud-optimised RGBA GeoTIFF of the flight of ``day``, using ``path``'s folder for scratch."""
    used = np.flatnonzero(alignment.placed != UNPLACED)
    footprints = np.zeros((len(flight.photos), 4, 2))
    footprints[used] = [footprint(flight.photos[index], alignment.poses[index]) for index in used]
    outlines = shapely.polygons(footprints[used])
    west, south, east, north = shapely.total_bounds(outlines)
    width, height = math.ceil((east - west) / gsd_m), math.ceil((north - south) / gsd_m)
    if width * height > MAX_PIXELS:
        raise GeocottonError(
            f"The mosaic would be over the limit of 500 gigapixels at {100 * gsd_m:g} cm. Use a "
            "coarser --resolution."
        )

    # A blurred or unmatched photo is used only where nothing better covers the ground.
    handicaps = _LAST_RESORT * (flight.blurred + 2 * (alignment.placed == FROM_TAGS))
    step = 16 if np.median(shapely.area(outlines)) / gsd_m**2 > 2e6 else 8
    canvas = _Canvas(
        flight.photos,
        Claims(alignment.poses, footprints, handicaps),
        light,
        gsd_m,
        step,
        Affine(step * gsd_m, 0, west, 0, -step * gsd_m, north),
    )
    placed = Affine(gsd_m, 0, west + alignment.origin[0], 0, -gsd_m, north + alignment.origin[1])
    with assembling(path, Sheet(width, height, flight.crs, placed, day)) as assembly:
        tasks = list(_tasks(canvas, used))
        compute.each("Painting the mosaic", _paint, canvas, tasks, lambda _, pieces: assembly.add(pieces))


def _tasks(canvas: _Canvas, used: np.ndarray) -> Iterator[_Task]:
    places, footprints = canvas.claims.poses[:, :HEIGHT], canvas.claims.footprints
    tree = shapely.STRtree(shapely.polygons(footprints[used]))
    for photo, outline in zip(used.tolist(), tree.geometries, strict=True):
        rivals = np.setdiff1d(used[tree.query(outline)], photo)
        rivals = rivals[np.argsort(np.linalg.norm(places[rivals] - places[photo], axis=1))]
        squares = apply(~canvas.transform, footprints[photo])
        (west, north), (east, south) = squares.min(0).astype(int), np.ceil(squares.max(0)).astype(int)
        for top, left in product(range(north, south, _MOST_SQUARES), range(west, east, _MOST_SQUARES)):
            frame = left, top, min(east - left, _MOST_SQUARES), min(south - top, _MOST_SQUARES)
            yield _Task(photo, rivals, frame)


def _paint(canvas: _Canvas, task: _Task) -> list[Piece]:
    """The pieces of the mosaic that a photo wins."""
    index = task.photo
    left, top, won = _squares_won(canvas, task)
    if not won.any():
        return []
    pose, step = canvas.claims.poses[index], canvas.step
    enough = math.ceil(pose[HEIGHT] / pose[FOCAL] / canvas.gsd_m)
    image = _decode(canvas.photos[index], enough)

    # The grids have a ring of extra squares, so that interpolation is right to the edge.
    rows, columns = won.shape[0] + 2, won.shape[1] + 2
    points = to_picture(pose, np.column_stack(canvas.middles(left - 1, top - 1, columns, rows)))
    pixels = points * (1, -1) * max(image.shape) + np.array(image.shape[1::-1]) / 2 - 0.5
    positions, gains = (
        grid.astype(np.float32).reshape(rows, columns, -1)
        for grid in (pixels, canvas.light.correction(index, pose, points))
    )
    pieces, side = [], TILE_PX // step
    for tile, y, x, part in _by_tile(left, top, won, side):
        ringed = np.s_[y - top : y - top + part.shape[0] + 2, x - left : x - left + part.shape[1] + 2]
        rgba = _warp(image, positions[ringed], gains[ringed], part, step)
        pieces.append(Piece(tile, x % side * step, y % side * step, rgba))
    return pieces


def _by_tile(left: int, top: int, won: np.ndarray, side: int) -> Iterator[tuple[Tile, int, int, np.ndarray]]:
    """Each tile of ``side`` squares that ``won`` reaches, with the top, left and squares of that part."""
    rows = range(top // side, math.ceil((top + won.shape[0]) / side))
    columns = range(left // side, math.ceil((left + won.shape[1]) / side))
    for row, column in product(rows, columns):
        north, west = max(row * side, top), max(column * side, left)
        inside = won[north - top : (row + 1) * side - top, west - left : (column + 1) * side - left]
        x, y, w, h = cv2.boundingRect(inside)
        if w:
            yield Tile(0, row, column), north + y, west + x, inside[y : y + h, x : x + w]


def _decode(photo: Photo, enough_px: int) -> np.ndarray:
    """RGB with at least ``enough_px`` on its long side, if the photo has so many, and not many more."""
    image = None
    if photo.path.suffix.lower() in (".jpg", ".jpeg") and 2 * enough_px > photo.long_px:
        # OpenCV decodes straight into an array, where Pillow's copies take nearly as long again.
        image = cv2.imdecode(np.fromfile(photo.path, np.uint8), cv2.IMREAD_COLOR_RGB)
    if image is None or image.shape[:2] != (photo.height, photo.width):
        image = load_rgb(photo.path, enough_px)
    return at_most(image, enough_px) if max(image.shape) > 1.5 * enough_px else image


def _squares_won(canvas: _Canvas, task: _Task) -> tuple[int, int, np.ndarray]:
    """The left and top of the rectangle round the squares that a photo wins, and 255 for each of them."""
    left, top, columns, rows = task.frame
    half_diagonal_m = canvas.transform.a / math.sqrt(2)
    won = np.zeros((rows, columns), np.uint8)
    won.flat[
        canvas.claims.won(task.photo, task.rivals.tolist(), *canvas.middles(*task.frame), half_diagonal_m)
    ] = 255
    x, y, w, h = cv2.boundingRect(won)
    return left + x, top + y, won[y : y + h, x : x + w]


def _warp(
    image: np.ndarray, positions: np.ndarray, gains: np.ndarray, won: np.ndarray, step: int
) -> np.ndarray:
    """RGBA at full resolution, with the light evened out, and zero outside the squares won."""

    def spread(grid: np.ndarray) -> np.ndarray:
        return cv2.resize(grid, None, fx=step, fy=step)[step:-step, step:-step]

    columns, rows = map(spread, cv2.split(positions))  # OpenCV takes twice as long over one joint map
    rgb = cv2.remap(image, columns, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    bands = [band * spread(gain) for band, gain in zip(cv2.split(rgb), cv2.split(gains), strict=True)]
    brightest = cv2.max(cv2.max(bands[0], bands[1]), bands[2])
    if brightest.max() > 255:  # a channel that clipped alone would change the hue
        dimming = np.float32(255) / np.maximum(brightest, np.float32(255))
        bands = [band * dimming for band in bands]
    alpha = won.repeat(step, 1).repeat(step, 0)
    return cv2.merge([*(cv2.convertScaleAbs(band) & alpha for band in bands), alpha])
