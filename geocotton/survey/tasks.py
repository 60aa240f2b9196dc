"""What a worker does with one block: read it once, find its plants and measure its colour."""

import socket
import threading
import weakref
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from geocotton.ground import Grid, apply
from geocotton.inference.detector import Boxes, check_output, decode, known_tile
from geocotton.inference.model_file import DetectorFile
from geocotton.inference.runtime import load
from geocotton.survey.colour import Cover, Palette
from geocotton.survey.raster import View, shrink
from geocotton.survey.windows import Block, Tiling, cut_tile

_checked: weakref.WeakSet = weakref.WeakSet()
_checking = threading.Lock()


@dataclass(frozen=True)
class Job:
    """What all blocks share. It holds paths and numbers, never pixels or open files."""

    view: View
    tiling: Tiling
    grid: Grid
    region: shapely.Geometry | None
    """The boundary, in the view's pixels."""
    palette: Palette
    colour_step: int
    preview_step: int
    """View pixels to a colour pixel, and colour pixels to a preview pixel."""
    detector: DetectorFile | None
    device: str
    expected: np.ndarray | None
    """The detector's output for the known tile, where workers are not this process's CPU."""


@dataclass(frozen=True)
class Canopy:
    """One block's colours."""

    cell: np.ndarray
    """Row and column of the first cell."""
    area_m2: np.ndarray
    """``[rows, columns, len(Cover)]``."""
    preview: np.ndarray
    """RGBA uint8."""


def survey_block(job: Job, work: tuple[Block, bool]) -> tuple[Canopy, Boxes | None]:
    """The block's colours and, if the second item of ``work`` is true, its plants."""
    block, find_plants = work
    rgb, valid = job.view.read(block.left, block.top, block.right, block.bottom)
    return _canopy(job, block, rgb, valid), _plants(job, block, rgb, valid) if find_plants else None


def _plants(job: Job, block: Block, rgb: np.ndarray, valid: np.ndarray) -> Boxes:
    assert job.detector is not None
    info, size = job.detector.info, job.tiling.tile_px
    runtime = load(job.detector.model, job.device)
    with _checking:
        if job.expected is not None and runtime not in _checked:
            ((output, *_),) = runtime.run([known_tile(job.detector)])
            check_output(output, job.expected, f"The {job.device} of {socket.gethostname()}")
            _checked.add(runtime)

    origins = (block.windows * job.tiling.stride_px - (block.left, block.top)).tolist()
    seen = [
        (window, x, y)
        for window, (x, y) in zip(block.windows, origins, strict=True)
        if valid[y : y + size, x : x + size].max()
    ]
    parts = []
    for (window, x, y), (output, *_) in zip(
        seen, runtime.run([cut_tile(rgb, x, y, size) for _, x, y in seen]), strict=True
    ):
        boxes, scores = decode(output, info, size)
        column, row = ((boxes[:, :2] + boxes[:, 2:]) / 2 + (x, y)).astype(int).T
        real = (row < valid.shape[0]) & (column < valid.shape[1])
        real[real] = valid[row[real], column[real]] > 0
        parts.append(Boxes(boxes[real], scores[real], np.tile(window, (real.sum(), 1))))
    return Boxes.joined(parts, len(info.classes))


def _canopy(job: Job, block: Block, rgb: np.ndarray, valid: np.ndarray) -> Canopy:
    step = job.colour_step
    own = np.s_[: block.own_height, : block.own_width]
    rgb, valid = shrink(rgb[own], step, step), shrink(valid[own], step, step)
    valid = np.asarray(cv2.threshold(valid, 127, 255, cv2.THRESH_BINARY)[1], np.uint8)
    preview = shrink(np.dstack([rgb, valid]), job.preview_step, job.preview_step)
    to_view = Affine(step, 0, block.left, 0, step, block.top)
    if job.region is not None:
        near = shapely.clip_by_rect(
            job.region, block.left - 9, block.top - 9, block.right + 9, block.bottom + 9
        )
        valid &= (
            0 if near.is_empty else rasterize([(near, 255)], valid.shape, transform=to_view, dtype="uint8")
        )
    cover = job.palette.classify(rgb, valid)

    # Over a block, any projection is affine to well within a pixel.
    height, width = cover.shape
    probes = apply(to_view, np.array([[0.5, 0.5], [width + 0.5, 0.5], [0.5, height + 0.5]]))
    origin, *ends = apply(~job.grid.transform, job.view.to_ground(probes))
    across, down = (ends[0] - origin) / width, (ends[1] - origin) / height
    first = (
        np.floor(origin + np.minimum(across * width, 0) + np.minimum(down * height, 0)).clip(0).astype(int)
    )
    x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    column, row = (
        (x * np.float32(across[k]) + (y * np.float32(down[k]) + np.float32(origin[k] - first[k]))).astype(
            np.int32
        )
        for k in (0, 1)
    )
    shape = (max(int(row.max()), 0) + 1, max(int(column.max()), 0) + 1, len(Cover))
    index = (row.clip(0) * shape[1] + column.clip(0)) * len(Cover) + cover
    counts = np.bincount(index.ravel(), minlength=int(np.prod(shape))).reshape(shape)
    pixel_m2 = abs(across[0] * down[1] - across[1] * down[0]) * job.grid.size_m**2
    return Canopy(first[::-1], (counts * pixel_m2).astype(np.float32), preview)
