"""Planning the blocks of a mosaic, running them, and putting their results together."""

import math
import urllib.request
import uuid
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
from geocotton.survey.colour import COLOUR_GSD_M, Cover, Palette, fit_palette
from geocotton.survey.inspect import sample_windows
from geocotton.survey.raster import Mosaic, View, is_remote, opened, public_name, shrink
from geocotton.survey.seams import merge_seams
from geocotton.survey.tasks import Canopy, Job, survey_block
from geocotton.survey.windows import Block, Tiling, plan_blocks

MAX_CELLS = 25_000_000
_BLOCK_PX = 12_000_000
_PREVIEW_PX = 6_000_000


@dataclass(frozen=True)
class Scan:
    """Everything seen in a mosaic."""

    view: View
    grid: Grid
    area_m2: np.ndarray
    """``[rows, columns, len(Cover)]``: the ground of each kind in each cell."""
    boxes: np.ndarray
    """``[n, 4]`` in the view's pixels."""
    scores: np.ndarray
    preview: np.ndarray
    preview_px: int
    """An RGBA picture of the whole view, and the view pixels to one of its pixels."""


def scan(
    mosaic: Mosaic,
    detector: DetectorFile | None,
    device: str,
    boundary: shapely.Geometry | None,
    cell_m: float,
    compute: Compute,
    cache: Path,
) -> Scan:
    """Survey ``mosaic`` inside ``boundary`` (UTM); without a detector, for colour alone."""
    job, blocks = _plan(mosaic, detector, device, boundary, cell_m, compute)
    common = (
        _identity(mosaic.path),
        replace(mosaic, path=""),
        job.view.step,
        job.tiling,
        job.region.wkb if job.region else None,
    )
    canopy_cache = Cache(cache / "canopy", *common, job.grid, job.palette.table.tobytes())
    plant_cache = Cache(cache / "plants", *common, detector.model.sha256, device) if detector else None

    area = np.zeros((*job.grid.shape, len(Cover)), np.float32)
    preview_px = job.colour_step * job.preview_step
    preview = np.zeros((*(-(-side // preview_px) for side in job.view.size[::-1]), 4), np.uint8)
    cells: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    plants: dict[int, Boxes] = {}

    def place(index: int, canopy: Canopy) -> None:
        cells[index] = canopy.cell, canopy.area_m2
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

    for _, ((row, column), part) in sorted(cells.items()):  # a fixed order gives the same sums every time
        room = area[row : row + part.shape[0], column : column + part.shape[1]]
        room += part[: room.shape[0], : room.shape[1]]
    if not area[..., Cover.GROUND :].any():
        where = " inside the boundary" if boundary else ""
        raise GeocottonError(
            f"Every pixel of {public_name(mosaic.path)}{where} is masked or empty. Check it in QGIS."
        )
    found = Boxes.joined(
        [plants.pop(index) for index in sorted(plants)], len(detector.info.classes) if detector else 1
    )
    return Scan(job.view, job.grid, area, *merge_seams(found, job.tiling), preview, preview_px)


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
    detector: DetectorFile | None,
    device: str,
    boundary: shapely.Geometry | None,
    cell_m: float,
    compute: Compute,
) -> tuple[Job, list[Block]]:
    colour_m = min(max(mosaic.gsd_m, COLOUR_GSD_M), cell_m / 4)
    view = mosaic.at(detector.info.resolution_cm / 100 if detector else colour_m)
    colour_step = min(max(round(COLOUR_GSD_M / view.gsd_m), 1), 16)
    tile = (detector.tile_px, detector.info.overlap_percent) if detector else (512, 0)
    tiling = Tiling.covering(*view.size, *tile, colour_step)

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
        region = shapely.transform(boundary.segmentize(20), view.to_pixels)
        shapely.prepare(region)
        windows = windows[shapely.intersects(region, shapely.box(*tiling.bounds(windows).T))]
        shapely.destroy_prepared(region)

    # Blocks depend on the raster alone, never on the workers, so that any run can resume any other.
    budget = min(_BLOCK_PX / max(math.prod(view.step), 1) / tiling.stride_px**2, len(windows) / 8)
    across = max(int(budget * 2 if mosaic.striped else math.sqrt(budget)), 1)
    across = math.ceil(tiling.counts[0] / math.ceil(tiling.counts[0] / across))
    blocks = plan_blocks(tiling, windows, across, max(int(budget / across), 1))

    preview_step = math.ceil(
        max(math.sqrt(math.prod(view.size) / _PREVIEW_PX), max(view.size) / 8000) / colour_step
    )
    expected = None
    if detector and (compute.client or device != "cpu"):
        expected = next(load(detector.model, "cpu").run([known_tile(detector)]))[0]
    palette = _palette(view, colour_step, region)
    return Job(
        view, tiling, grid, region, palette, colour_step, preview_step, detector, device, expected
    ), blocks


def _palette(view: View, step: int, region: shapely.Geometry | None) -> Palette:
    frame = shapely.box(0, 0, *view.size)
    left, top, right, bottom = (frame if region is None else frame.intersection(region)).bounds
    side = step * min(max(int(256 / step / max(view.step)), 16), 64)
    for squares in sample_windows(int(left), int(top), math.ceil(right), math.ceil(bottom), side):
        inside = [square for square in squares if region is None or region.intersects(shapely.box(*square))]
        samples = [
            (shrink(rgb, step, step), shrink(valid, step, step) == 255)
            for rgb, valid in view.read_many(inside)
        ]
        if sum(valid.mean() for _, valid in samples) >= min(6, len(squares) / 4):
            break
    return fit_palette(samples)
