"""What a worker does with one block: read it once, find its plants and measure its canopy."""

import socket
import threading
import weakref
from dataclasses import dataclass, replace

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from geocotton.ground import Grid, apply
from geocotton.inference.detector import Boxes, check_output, decode, known_tile
from geocotton.inference.model_file import DetectorFile
from geocotton.inference.runtime import load
from geocotton.survey.canopy import leafiness, measure_pixels, sum_by_cell
from geocotton.survey.edges import EdgeTiles
from geocotton.survey.encoding import Pixels
from geocotton.survey.raster import View, shrink
from geocotton.survey.windows import Block, Tiling, cut_tile

_checked: weakref.WeakSet = weakref.WeakSet()
_checking = threading.Lock()


@dataclass(frozen=True)
class Job:
    """What all blocks share. It reaches a worker as paths and numbers, never pixels or open files."""

    view: View
    tiling: Tiling
    grid: Grid
    region: shapely.Geometry | None
    """The boundary, in the view's pixels."""
    soil: float
    canopy_step: int
    preview_step: int
    """View pixels to a canopy pixel, and canopy pixels to a preview pixel."""
    detector: DetectorFile | None
    device: str
    expected: np.ndarray | None
    """The detector's output for the known tile, where workers are not this process's CPU."""
    edges: EdgeTiles | None


@dataclass(frozen=True)
class Canopy:
    """One block's canopy."""

    cell: np.ndarray
    """Row and column of the first cell."""
    names: np.ndarray
    sums: np.ndarray
    """``[len(names), rows, columns]``, as ``sum_by_cell`` gives them."""
    preview: np.ndarray
    """RGBA uint8."""


def survey_block(job: Job, work: tuple[Block, bool]) -> tuple[Canopy, Boxes | None]:
    """The block's canopy and, if the second item of ``work`` is true, its plants."""
    block, find_plants = work
    (pixels,) = job.view.read_pixels([(block.left, block.top, block.right, block.bottom)], job.edges)
    return _canopy(job, block, pixels), _plants(job, block, pixels.rgb, pixels.valid) if find_plants else None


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


def _canopy(job: Job, block: Block, pixels: Pixels) -> Canopy:
    step = job.canopy_step
    pixels = pixels.resampled(lambda layer: shrink(layer[: block.own_height, : block.own_width], step, step))
    preview = np.dstack(
        [shrink(layer, job.preview_step, job.preview_step) for layer in (pixels.rgb, pixels.valid)]
    )
    to_view = Affine(step, 0, block.left, 0, step, block.top)
    shape = pixels.valid.shape
    if job.region is not None:
        near = shapely.clip_by_rect(
            job.region, block.left - 9, block.top - 9, block.right + 9, block.bottom + 9
        )
        inside = 0 if near.is_empty else rasterize([(near, 255)], shape, transform=to_view, dtype="uint8")
        pixels = replace(pixels, valid=pixels.valid & inside)

    # Over a block, any projection is affine to well within a pixel.
    height, width = shape
    probes = apply(to_view, np.array([[0, 0], [width, 0], [0, height]]))
    origin, *ends = apply(~job.grid.transform, job.view.to_ground(probes))
    across, down = (ends[0] - origin) / width, (ends[1] - origin) / height
    to_cells = Affine(across[0], down[0], origin[0], across[1], down[1], origin[1])
    measures = measure_pixels(pixels, leafiness(pixels, job.soil), job.view.gsd_m * step)
    first, sums = sum_by_cell(measures, shape, to_cells)
    return Canopy(first, np.array(list(sums)), np.stack(list(sums.values())), preview)
