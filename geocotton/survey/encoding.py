"""How a raster's stored numbers become a picture, a mask and vegetation indices."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from rasterio.windows import Window

from geocotton.survey.bands import GREEN, INDICES, NDVI, NIR, RED, RGB, Bands, has_colour, indices_of
from geocotton.survey.edges import EdgeTiles

INDEX_ZERO = 127.5
"""An index is held in a byte: 0 stands for -1, this for 0, and 255 for 1."""
_SOIL_TO_LEAF = np.stack(
    [np.interp(np.arange(256), [140, 242], ends) for ends in ((175, 30), (150, 95), (120, 35))], -1
).astype(np.uint8)
"""The colour in which each NDVI is shown, where a mosaic has no colours of its own."""


@dataclass(frozen=True)
class Pixels:
    """A piece of a mosaic, all in uint8."""

    rgb: np.ndarray
    """``[H, W, 3]``, black where masked. Without red, green and blue bands it only imitates them."""
    valid: np.ndarray
    """0 or 255."""
    indices: dict[str, np.ndarray] = field(default_factory=dict)
    """``ndvi`` and ``ndre``, where the bands give them; see ``INDEX_ZERO``."""

    def resampled(self, change: Callable[[np.ndarray], np.ndarray]) -> "Pixels":
        """The same ``change`` made to every layer. A pixel is valid if most of what it came from was."""
        valid = cv2.threshold(change(self.valid), 127, 255, cv2.THRESH_BINARY)[1]
        return Pixels(change(self.rgb), valid, {name: change(layer) for name, layer in self.indices.items()})


@dataclass(frozen=True)
class Encoding:
    """One encoding serves a whole raster."""

    bands: Bands
    alpha: int | None = None
    mask_band: bool = False
    nodata: float | None = None
    white: float = 255.0
    """The stored value that is shown as white."""

    @property
    def has_colour(self) -> bool:
        return has_colour(self.bands)

    @property
    def indices(self) -> tuple[str, ...]:
        return indices_of(self.bands)

    def raw(
        self, dataset: Any, window: Window, edges: EdgeTiles | None = None
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each band as it is stored, and uint8 validity (0 or 255)."""
        numbers = list(self.bands.values())
        wanted = [*numbers, self.alpha] if self.alpha else numbers
        stack = edges.read(dataset, wanted, window) if edges else dataset.read(wanted, window=window)
        valid = stack[-1] > 0 if self.alpha else np.ones(stack.shape[1:], bool)
        stack = stack[: len(numbers)]
        if self.mask_band:
            valid &= dataset.read_masks(numbers[0], window=window) > 0
        if stack.dtype.kind == "f":
            valid &= np.isfinite(stack).all(0)
        if self.nodata is not None:
            # One saturated colour in a leaf is not a hole, but an index needs each of its bands.
            held = stack != np.array(self.nodata).astype(stack.dtype)
            valid &= held.all(0) if self.indices else held.any(0)
        planes = dict(zip(self.bands, stack, strict=True))
        if self.indices:
            valid &= planes[NIR] > 0 if NIR in planes else np.abs(self._stored_ndvi(dataset, planes)) <= 1
        mask = valid.view(np.uint8)
        return planes, np.negative(mask, out=mask)

    def read(self, dataset: Any, window: Window, edges: EdgeTiles | None = None) -> Pixels:
        planes, valid = self.raw(dataset, window, edges)
        with np.errstate(all="ignore"):  # masked pixels may hold anything
            indices = {
                name: _to_byte(self._index(name, dataset, planes) + 1, INDEX_ZERO) & valid
                for name in self.indices
            }
            colours = self._colours(planes, indices)
        for colour in colours:
            colour &= valid
        return Pixels(cv2.merge(colours), valid, indices)

    def _index(self, name: str, dataset: Any, planes: dict[str, np.ndarray]) -> np.ndarray:
        if NIR not in planes:
            return self._stored_ndvi(dataset, planes)
        infrared, other = (planes[band].astype(np.float32, copy=False) for band in (NIR, INDICES[name]))
        return (infrared - other) / (infrared + other)

    def _stored_ndvi(self, dataset: Any, planes: dict[str, np.ndarray]) -> np.ndarray:
        band = self.bands[NDVI] - 1
        return planes[NDVI] * np.float32(dataset.scales[band]) + np.float32(dataset.offsets[band])

    def _colours(self, planes: dict[str, np.ndarray], indices: dict[str, np.ndarray]) -> list[np.ndarray]:
        if self.has_colour:
            return [_to_byte(planes[band], 255 / self.white) for band in RGB]
        if RED in planes and GREEN in planes:
            red, green = (_to_byte(planes[band], 255 / self.white) for band in (RED, GREEN))
            return [red, green, _to_byte(np.minimum(red, green), 0.75)]  # as in most leaves and soils
        return list(cv2.split(_SOIL_TO_LEAF[indices[NDVI]]))


def _to_byte(plane: np.ndarray, scale: float) -> np.ndarray:
    if plane.dtype == np.uint8 and scale == 1:
        return plane
    return (plane.astype(np.float32, copy=False) * np.float32(scale) + 0.5).clip(0, 255).astype(np.uint8)
