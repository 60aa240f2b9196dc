"""Small polygon operations that several steps need."""

from collections.abc import Iterable

import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes


def parts(geometry: shapely.Geometry) -> np.ndarray:
    """The polygons in any geometry, without the lines and points that clipping leaves behind."""
    pieces = shapely.get_parts(shapely.get_parts(geometry))
    return pieces[shapely.area(pieces) > 0]


def polygons(geometry: shapely.Geometry) -> shapely.MultiPolygon:
    return shapely.MultiPolygon(list(parts(geometry)))


def merged(geometries: Iterable[shapely.Geometry]) -> shapely.MultiPolygon:
    return polygons(shapely.disjoint_subset_union_all(list(geometries)))


def grown(geometry: shapely.Geometry, metres: float) -> shapely.Geometry:
    """A buffer that keeps corners square, so that zones have few vertices."""
    return geometry.buffer(metres, join_style="mitre", cap_style="square", mitre_limit=2)


def outlines(labels: np.ndarray, transform: Affine) -> dict[int, shapely.MultiPolygon]:
    """The shape of each positive value in a raster."""
    found: dict[int, list[shapely.Polygon]] = {}
    for shape, value in shapes(labels.astype(np.int32), labels > 0, transform=transform):
        shell, *holes = shape["coordinates"]
        found.setdefault(int(value), []).append(shapely.Polygon(shell, holes))
    return {value: shapely.MultiPolygon(pieces) for value, pieces in found.items()}


def outline(mask: np.ndarray, transform: Affine) -> shapely.MultiPolygon:
    return outlines(mask, transform).get(1, shapely.MultiPolygon())
