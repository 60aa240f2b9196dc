"""Measuring on the ground: UTM zones, and the grid of cells."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from affine import Affine
from pyproj import Transformer

WGS84 = "EPSG:4326"


def utm_crs(longitude: float, latitude: float) -> str:
    zone = int((longitude + 180) % 360 // 6) + 1
    return f"EPSG:{(32600 if latitude >= 0 else 32700) + zone}"


@lru_cache(maxsize=32)
def _transformer(source: str, target: str) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def reproject(points: np.ndarray, source: str, target: str) -> np.ndarray:
    """``[..., 2]`` x and y (longitude first) in another CRS."""
    points = np.asarray(points, float)
    if source == target:
        return points
    return np.stack(_transformer(source, target).transform(points[..., 0], points[..., 1]), -1)


def apply(transform: Affine, points: np.ndarray) -> np.ndarray:
    """An affine transform of ``[..., 2]`` points."""
    a, b, c, d, e, f = transform[:6]
    x, y = points[..., 0], points[..., 1]
    return np.stack([a * x + b * y + c, d * x + e * y + f], -1)


def corners(boxes: np.ndarray) -> np.ndarray:
    """``[..., 4, 2]`` corners of ``[..., 4]`` boxes given as left, top, right, bottom."""
    return np.asarray(boxes, float)[..., [[0, 1], [0, 3], [2, 3], [2, 1]]]


@dataclass(frozen=True)
class Grid:
    """North-up squares on whole multiples of their size, so that two flights share their cells."""

    west: float
    north: float
    size_m: float
    shape: tuple[int, int]

    @classmethod
    def covering(cls, bounds: tuple[float, ...] | np.ndarray, size_m: float) -> "Grid":
        west, south = (math.floor(value / size_m + 1e-6) for value in bounds[:2])
        east, north = (math.ceil(value / size_m - 1e-6) for value in bounds[2:])
        return cls(west * size_m, north * size_m, size_m, (max(north - south, 1), max(east - west, 1)))

    @property
    def transform(self) -> Affine:
        return Affine(self.size_m, 0, self.west, 0, -self.size_m, self.north)

    @property
    def corners(self) -> np.ndarray:
        """North-west, north-east and south-west."""
        return apply(self.transform, np.array([[0, 0], [self.shape[1], 0], [0, self.shape[0]]]))

    def index(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Row and column of ``[n, 2]`` points; those outside get the nearest cell."""
        column, row = np.floor(apply(~self.transform, points)).astype(int).T
        return row.clip(0, self.shape[0] - 1), column.clip(0, self.shape[1] - 1)

    def bounds(self, row: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, ...]:
        """West, south, east and north of cells."""
        size = self.size_m
        return (
            self.west + column * size,
            self.north - (row + 1) * size,
            self.west + (column + 1) * size,
            self.north - row * size,
        )
