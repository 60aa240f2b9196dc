"""From a mosaic to the layers that the air alone gives: fields, detections and cells."""

import logging
import platform
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine

from geocotton import __version__
from geocotton.assess.cells import Plants, build_cells
from geocotton.assess.doubts import doubts_in_words
from geocotton.assess.health import Doubt, Premises, judge_cells
from geocotton.compute import Compute
from geocotton.conditions import HEALTHY, LATE_STAGES, STRESS
from geocotton.geometry import merged, outline, parts, polygons, uncovered
from geocotton.ground import corners
from geocotton.inference.detector import diagnose
from geocotton.inference.model_file import DetectorFile, DetectorInfo
from geocotton.inference.quiet import import_quietly
from geocotton.inputs.vectors import read_fields
from geocotton.settings import DetectSettings
from geocotton.store.facts import RunFacts
from geocotton.survey.glance import glance
from geocotton.survey.raster import Mosaic, public_name
from geocotton.survey.scan import Scan, scan
from geocotton.webp import encode

log = logging.getLogger(__name__)
_OUTLINE_PX = 1000


@dataclass(frozen=True)
class Aerial:
    fields: gpd.GeoDataFrame
    not_surveyed: gpd.GeoDataFrame
    detections: gpd.GeoDataFrame
    cells: gpd.GeoDataFrame
    scan: Scan
    facts: RunFacts

    def preview(self) -> bytes:
        return encode(self.scan.preview)


def survey(
    mosaic: Mosaic,
    name: str,
    detector: DetectorFile,
    device: str,
    settings: DetectSettings,
    compute: Compute,
    cache: Path,
) -> Aerial:
    """``name`` is the field's, if no boundary gives it one."""
    info, notes = detector.info, list(mosaic.notes)
    fields = (
        read_fields(settings.boundary, mosaic.at(mosaic.gsd_m).footprint(), mosaic.utm)
        if settings.boundary
        else None
    )
    boundary = None if fields is None else merged(fields.geometry)
    first_look = glance(mosaic, boundary)
    late = settings.stage in LATE_STAGES if settings.stage else None
    hindrance = _hindrance(mosaic, info)
    use_model = not (hindrance or late or first_look.false_colour)
    model = detector if use_model else None
    seen = scan(mosaic, first_look.soil, model, device, boundary, settings.cell_size, compute, cache)

    surveyed = _surveyed(seen)
    if fields is None:
        whole = merged(shapely.Polygon(part.exterior) for part in parts(surveyed))
        fields = gpd.GeoDataFrame({"name": [name]}, geometry=[whole], crs=mosaic.utm)
    plants, detections = _plants(seen, detector, boundary, use_model)
    measured = build_cells(seen.grid, seen.sums, fields, plants, list(dict.fromkeys([*info.classes, STRESS])))
    premises = Premises(info.guesses, first_look.false_colour, late, bounded=boundary is not None)
    cells, doubts = judge_cells(measured, premises)

    notes += doubts_in_words(doubts, len(fields), settings.stage)
    if hindrance and cells["vigour"].notna().any():
        notes.append(
            f"The map rests on the canopy alone: {hindrance}. Leaf spots, scattered sick plants and "
            "small, mild patches are too faint for this height."
        )
    elif use_model and info.healthy_index is None:
        notes.append(
            f"{info.name} has no `healthy` class, so the number of plants is estimated from the "
            "canopy's area."
        )
    for note in notes:
        log.warning(note)

    height, width = np.multiply(seen.preview.shape[:2], seen.preview_px)
    facts = {
        **settings.model_dump(mode="json", exclude={"scheduler", "nodeodm"}),
        "created": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "mosaic": public_name(mosaic.path),
        "mosaic_crs": mosaic.crs,
        "gsd_cm": round(100 * mosaic.gsd_m, 3),
        "crs": mosaic.utm,
        "has_boundary": boundary is not None,
        "model": str(Path(settings.model).resolve() if Path(settings.model).is_file() else settings.model),
        "model_name": info.name,
        "model_sha256": detector.model.sha256,
        "classes": info.classes,
        "caveat": info.caveat,
        "device": device,
        "guesses": info.guesses,
        "ripening": Doubt.RIPENING in doubts.values(),
        "notes": notes,
        "preview_corners": seen.view.to_ground(np.array([[0, 0], [width, 0], [0, height]])).tolist(),
        "geocotton": __version__,
        "versions": {
            "python": platform.python_version(),
            "gdal": rasterio.__gdal_version__,
            "openvino": import_quietly("openvino").get_version(),
        },
    }
    return Aerial(
        fields[["name", "geometry"]],
        _not_surveyed(fields, surveyed),
        detections,
        cells,
        seen,
        RunFacts.model_validate(facts),
    )


def _hindrance(mosaic: Mosaic, info: DetectorInfo) -> str:
    """Why a detector cannot run on this mosaic, or nothing."""
    if not mosaic.encoding.has_colour:
        return f"{info.name} needs red, green and blue bands"
    if mosaic.gsd_m > 1.05 * info.coarsest_gsd_m:
        return (
            f"the mosaic has {100 * mosaic.gsd_m:.1f} cm pixels, and {info.name} needs "
            f"{100 * info.coarsest_gsd_m:g} cm or finer"
        )
    return ""


def _plants(
    seen: Scan, detector: DetectorFile, boundary: shapely.Geometry | None, judged: bool
) -> tuple[Plants | None, gpd.GeoDataFrame]:
    """Every plant inside the boundary, and the ``detections`` layer of the symptomatic ones."""
    crs = seen.view.mosaic.utm
    if not judged:
        return None, gpd.GeoDataFrame({"condition": [], "confidence": []}, geometry=[], crs=crs)
    xy = seen.view.to_ground((seen.boxes[:, :2] + seen.boxes[:, 2:]) / 2)
    inside = np.ones(len(xy), bool) if boundary is None else shapely.contains_xy(boundary, *xy.T)
    boxes = seen.boxes[inside]
    condition, confidence = diagnose(seen.scores[inside], detector.info)
    sick = condition != HEALTHY
    shapes = shapely.polygons(seen.view.to_ground(corners(boxes[sick])))
    detections = gpd.GeoDataFrame(
        {"condition": condition[sick], "confidence": confidence[sick].astype(float).round(4)},
        geometry=shapes,
        crs=crs,
    )
    return Plants(
        xy[inside], condition, (boxes[:, 2:] - boxes[:, :2]).prod(1) * seen.view.gsd_m**2
    ), detections


def _surveyed(seen: Scan) -> shapely.MultiPolygon:
    """The unmasked ground in UTM, to a thousandth of the mosaic's length."""
    alpha = seen.preview[..., 3]
    size = [max(round(side * min(_OUTLINE_PX / max(alpha.shape), 1)), 1) for side in alpha.shape[::-1]]
    mask: np.ndarray = cv2.resize(alpha, size, interpolation=cv2.INTER_AREA) > 0
    mask = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    scale = np.multiply(alpha.shape[::-1], seen.preview_px) / size
    shape = outline(mask, Affine.identity()).simplify(1)
    shape = shapely.transform(shape, lambda xy: np.minimum(xy * scale, seen.view.size)).segmentize(
        max(seen.view.size) / 8
    )
    return polygons(shapely.make_valid(shapely.transform(shape, seen.view.to_ground)))


def _not_surveyed(fields: gpd.GeoDataFrame, surveyed: shapely.Geometry) -> gpd.GeoDataFrame:
    shapes = [uncovered(field, surveyed) for field in fields.geometry]
    layer = gpd.GeoDataFrame(
        {"field": fields["name"], "area_ha": shapely.area(shapes) / 1e4}, geometry=shapes, crs=fields.crs
    )
    return layer[layer["area_ha"] > 0]
