"""Bare ground: colour, clods, damp patches and stubble."""

from collections.abc import Sequence

import cv2
import numpy as np

from geocotton.simulate.leaves import smooth_noise

SOIL_COLOURS = {
    "sand": (205, 186, 156),
    "pale": (216, 204, 196),
    "loam": (146, 118, 92),
    "red": (164, 98, 68),
    "ochre": (186, 148, 92),
    "grey": (134, 130, 124),
    "black": (74, 66, 60),
}


def paint_soil(
    rng: np.random.Generator,
    shape: tuple[int, int],
    gsd_m: float,
    photographed: Sequence[np.ndarray] = (),
    colour: str | None = None,
) -> np.ndarray:
    """Float32 RGB ground of ``shape``, from a photographed patch half the time if any is given."""
    rgb = np.array(SOIL_COLOURS[colour or rng.choice(list(SOIL_COLOURS))]) * rng.normal(1, 0.02, 3)
    if len(photographed) and rng.random() < 0.5:
        patch = photographed[int(rng.integers(len(photographed)))]
        zoom = 0.01 / gsd_m * rng.uniform(0.4, 1.1)
        warp = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), zoom)
        soil = cv2.warpAffine(patch, warp, shape[::-1], borderMode=cv2.BORDER_REFLECT)
        tint = rgb / patch.mean(axis=(0, 1)) if rng.random() < 0.5 else np.ones(3)
        return soil * tint.astype(np.float32)

    shade = np.ones(shape, np.float32)
    for size_m, strength in ((2.0, 0.06), (0.3, 0.05), (0.06, 0.08), (0.02, 0.1)):
        shade += strength * rng.uniform(0.3, 1) * smooth_noise(rng, shape, size_m / gsd_m)
    soil = shade[..., None] * rgb.astype(np.float32)
    straws = int(shape[0] * shape[1] * gsd_m**2 * rng.choice([0, 2, 25]))
    starts = rng.random((straws, 2)) * shape[::-1]
    ends = starts + rng.normal(0, 0.07 / gsd_m, (straws, 2))
    lines = np.stack([starts, ends], 1).astype(np.int32)
    for group, light in zip(np.array_split(lines, 3), (0.6, 0.85, 1.05), strict=True):
        straw = (212 * light, 196 * light, 160 * light)
        cv2.polylines(soil, list(group), False, straw, max(round(0.01 / gsd_m), 1))
    return soil
