"""Planning the blocks of a mosaic, running them, and putting their results together."""

import math
import urllib.request
import uuid
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from geocotton.cache import Cache, file_identity
from geocotton.compute import Compute
from geocotton.errors import GeocottonError
from geocotton.ground import Grid
from geocotton.inference.detector import Boxes, known_tile
from geocotton.inference.model_file import DetectorFile
from geocotton.inference.runtime import load
from geocotton.survey.canopy import CANOPY_GSD_M, SEEN
from geocotton.survey.edges import EdgeTiles
from geocotton.survey.raster import Mosaic, View, is_remote, opened, public_name
from geocotton.survey.seams import merge_seams
from geocotton.survey.tasks import Canopy, Job, survey_block
from geocotton.survey.windows import Block, Tiling, plan_blocks

MAX_CELLS = 25_000_000
_BLOCK_PX = 12_000_000
_CANOPY_BLOCK_PX = 2_400_000
"""Canopy is measured three times as fast in pictures that fit in the processor's cache."""
_FILE_TILE_PX = 512
_PREVIEW_PX = 6_000_000


@dataclass(frozen=True)
class Scan:
    """Everything seen in a mosaic."""

    view: View
    grid: Grid
    sums: dict[str, np.ndarray]
    """Each measure of ``survey.canopy``, summed over each cell of the grid."""
    boxes: np.ndarray
    """``[n, 4]`` in the view's pixels."""
    scores: np.ndarray
    preview: np.ndarray
    preview_px: int
    """An RGBA picture of the whole view, and the view pixels to one of its pixels."""


def scan(
    mosaic: Mosaic,
    soil: float,
    detector: DetectorFile | None,
    device: str,
    boundary: shapely.Geometry | None,
    cell_m: float,
    compute: Compute,
    cache: Path,
) -> Scan:
    """Survey ``mosaic`` inside ``boundary`` (UTM); without a detector, for its canopy alone."""
    job, blocks = _plan(mosaic, soil, detector, device, boundary, cell_m, compute)
    common = (
        _identity(mosaic.path),
        replace(mosaic, path=""),
        job.view.step,
        job.tiling,
        job.region.wkb if job.region else None,
    )
    canopy_cache = Cache(cache / "canopy", *common, job.grid, soil)
    plant_cache = Cache(cache / "plants", *common, detector.model.sha256, device) if detector else None

    preview_px = job.canopy_step * job.preview_step
    preview = np.zeros((*(-(-side // preview_px) for side in job.view.size[::-1]), 4), np.uint8)
    cells: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
    plants: dict[int, Boxes] = {}

    def place(index: int, canopy: Canopy) -> None:
        cells[index] = canopy.cell, canopy.names, canopy.sums
        room = preview[blocks[index].top // preview_px :, blocks[index].left // preview_px :]
        height, width = np.minimum(room.shape, canopy.preview.shape)[:2]
        np.maximum(room[:height, :width], canopy.preview[:height, :width], out=room[:height, :width])

    todo = []
    for index, block in enumerate(blocks):
        if plant_cache and (saved := plant_cache.get(block.name)):
            plants[index] = Boxes(**saved)
        if (index in plants or not detector) and (saved := canopy_cache.get(block.name)):
            place(index, Canopy(**saved))
        else:
            todo.append(index)

    def receive(position: int, result: tuple[Canopy, Boxes | None]) -> None:
        index, (canopy, boxes) = todo[position], result
        if plant_cache and boxes:
            plants[index] = boxes
            plant_cache.put(blocks[index].name, vars(boxes))
        canopy_cache.put(blocks[index].name, vars(canopy))
        place(index, canopy)

    work = [(blocks[index], detector is not None and index not in plants) for index in todo]
    compute.each("Surveying", survey_block, job, work, receive)

    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(job.grid.shape, np.float32))
    for index in sorted(cells):  # a fixed order gives the same sums every time
        (row, column), names, parts = cells.pop(index)
        for name, part in zip(names.tolist(), parts, strict=True):
            room = sums[name][row : row + part.shape[0], column : column + part.shape[1]]
            room += part[: room.shape[0], : room.shape[1]]
    if not sums[SEEN].any():
        where = " inside the boundary" if boundary else ""
        raise GeocottonError(
            f"Every pixel of {public_name(mosaic.path)}{where} is masked or empty. Check it in QGIS."
        )
    found = Boxes.joined(
        [plants.pop(index) for index in sorted(plants)], len(detector.info.classes) if detector else 1
    )
    return Scan(job.view, job.grid, dict(sums), *merge_seams(found, job.tiling), preview, preview_px)


def _identity(path: str) -> object:
    """What changes when the mosaic does. If nothing can tell, it is taken to have changed."""
    if is_remote(path):
        try:
            request = urllib.request.Request(path, headers={"Range": "bytes=0-0"})
            with urllib.request.urlopen(request, timeout=10) as reply:
                stamps = [reply.headers[key] for key in ("ETag", "Last-Modified", "Content-Range")]
        except (OSError, ValueError):  # also an s3:// address, which only GDAL can sign
            return uuid.uuid4()
        return stamps if any(stamps[:2]) else uuid.uuid4()
    with opened(path) as dataset:
        # A mask or overviews may lie beside the mosaic, and a VRT only points at its pixels.
        # QGIS writes statistics to .aux.xml on a mere look; what else it holds is in the Mosaic.
        return [
            file_identity(file)
            for file in dataset.files
            if Path(file).is_file() and not file.endswith(".aux.xml")
        ]


def _plan(
    mosaic: Mosaic,
    soil: float,
    detector: DetectorFile | None,
    device: str,
    boundary: shapely.Geometry | None,
    cell_m: float,
    compute: Compute,
) -> tuple[Job, list[Block]]:
    canopy_m = min(max(mosaic.gsd_m, CANOPY_GSD_M), cell_m / 4)
    view = mosaic.at(detector.info.resolution_cm / 100 if detector else canopy_m)
    canopy_step = min(max(round(CANOPY_GSD_M / view.gsd_m), 1), 16)
    if detector:
        tiling = Tiling.covering(*view.size, detector.tile_px, detector.info.overlap_percent, canopy_step)
    else:  # canopy needs no overlap, so blocks can end where the file's own tiles do
        side = _FILE_TILE_PX * canopy_step
        tiling = Tiling(*view.size, side, side)

    covered = view.footprint() if boundary is None else view.footprint().intersection(boundary)
    grid = Grid.covering(covered.bounds, cell_m)
    if math.prod(grid.shape) > MAX_CELLS:
        raise GeocottonError(
            f"{public_name(mosaic.path)} spans {math.prod(grid.shape):,} cells of {cell_m:g} m, over the "
            f"limit of {MAX_CELLS:,}. Use a larger --cell-size, or a --boundary."
        )
    windows = tiling.all_windows()
    region = None
    if boundary is not None:
        region = view.region(boundary)
        shapely.prepare(region)
        windows = windows[shapely.intersects(region, shapely.box(*tiling.bounds(windows).T))]
        shapely.destroy_prepared(region)

    # Blocks depend on the raster alone, never on the workers, so that any run can resume any other.
    block_px = _BLOCK_PX / max(math.prod(view.step), 1)
    if not mosaic.striped:  # each block of a striped file decodes whole rows
        block_px = min(block_px, _CANOPY_BLOCK_PX * canopy_step**2)
    budget = min(block_px / tiling.stride_px**2, len(windows) / 8)
    across = max(int(budget * 2 if mosaic.striped else math.sqrt(budget)), 1)
    across = math.ceil(tiling.counts[0] / math.ceil(tiling.counts[0] / across))
    blocks = plan_blocks(tiling, windows, across, max(int(budget / across), 1))

    preview_step = math.ceil(
        max(math.sqrt(math.prod(view.size) / _PREVIEW_PX), max(view.size) / 8000) / canopy_step
    )
    expected = None
    if detector and (compute.client or device != "cpu"):
        expected = next(load(detector.model, "cpu").run([known_tile(detector)]))[0]
    edges = None if mosaic.striped else EdgeTiles()
    return Job(
        view, tiling, grid, region, soil, canopy_step, preview_step, detector, device, expected, edges
    ), blocks
