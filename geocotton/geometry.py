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


def uncovered(field: shapely.Geometry, cover: shapely.Geometry) -> shapely.MultiPolygon:
    """The part of ``field`` outside ``cover``, without the slivers between two drawings of one edge."""
    return polygons(grown(grown(field.difference(cover), -0.1), 0.1).intersection(field))


def areas_in(shapes: np.ndarray, ground: shapely.Geometry) -> np.ndarray:
    """How much of each of ``shapes`` lies on ``ground``."""
    pieces = parts(ground)
    shape, piece = shapely.STRtree(pieces).query(shapes)
    shapely.prepare(pieces)
    area = shapely.area(shapes[shape])
    cut = ~shapely.contains(pieces[piece], shapes[shape])
    area[cut] = shapely.area(shapely.intersection(pieces[piece[cut]], shapes[shape[cut]]))
    return np.bincount(shape, area, len(shapes))


def outlines(labels: np.ndarray, transform: Affine) -> dict[int, shapely.MultiPolygon]:
    """The shape of each positive value in a raster."""
    found: dict[int, list[shapely.Polygon]] = {}
    for shape, value in shapes(labels.astype(np.int32), labels > 0, transform=transform):
        shell, *holes = shape["coordinates"]
        found.setdefault(int(value), []).append(shapely.Polygon(shell, holes))
    return {value: shapely.MultiPolygon(pieces) for value, pieces in found.items()}


def outline(mask: np.ndarray, transform: Affine) -> shapely.MultiPolygon:
    return outlines(mask, transform).get(1, shapely.MultiPolygon())
