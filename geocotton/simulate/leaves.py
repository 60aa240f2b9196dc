"""Leaf outlines and symptom textures.

A texture is a float32 ``[TEXTURE_PX, TEXTURE_PX, 3]`` RGB square in 0..255, painted as if a
healthy leaf were ``REFERENCE_GREEN``.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from geocotton.conditions import HEALTHY, STRESS

TEXTURE_PX = 32
REFERENCE_GREEN = np.array([78, 122, 58], np.float32)

# Layers of (RGB, share of the blade, blotches across the blade), painted in order.
_SYMPTOMS: dict[str, list[tuple[tuple[int, int, int], float, int]]] = {
    HEALTHY: [],
    STRESS: [((176, 174, 66), 0.95, 2)],
    "bacterial_blight": [((128, 124, 60), 0.5, 5), ((58, 40, 26), 0.5, 7)],
    "curl_virus": [((52, 76, 66), 0.8, 3), ((146, 160, 150), 0.35, 6)],
    "fusarium_wilt": [((196, 160, 44), 0.85, 2), ((128, 84, 36), 0.4, 3)],
    "leaf_variegation": [((232, 224, 168), 0.55, 3)],
    "leaf_reddening": [((140, 54, 58), 0.8, 2), ((98, 40, 56), 0.3, 4)],
}


def smooth_noise(rng: np.random.Generator, shape: Sequence[int], cell_px: float) -> np.ndarray:
    """Noise of about unit variance, with features about ``cell_px`` wide."""
    coarse = [int(side / max(cell_px, 1)) + 2 for side in shape[:2]]
    grid = rng.standard_normal(coarse, np.float32)
    return cv2.resize(grid, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def painted_texture(rng: np.random.Generator, condition: str) -> np.ndarray:
    """A leaf blade with the symptoms of ``condition``, made without any photograph."""
    shape = (TEXTURE_PX, TEXTURE_PX)
    blade = REFERENCE_GREEN * (1 + 0.05 * smooth_noise(rng, shape, 6))[..., None]
    for colour, share, blotches in _SYMPTOMS[condition]:
        noise = smooth_noise(rng, shape, TEXTURE_PX / blotches)
        edge = np.quantile(noise, 1 - min(share * rng.uniform(0.75, 1.2), 1))
        weight = np.clip((noise - edge) * 4 + 0.5, 0, 1)[..., None]
        blade += weight * (np.array(colour) * rng.normal(1, 0.05, 3) - blade)
    return blade.astype(np.float32)


def outline(rng: np.random.Generator, lobing: float, crumple: float) -> np.ndarray:
    """Coverage (0..1) of a palmate leaf; ``lobing`` 0 is round, ``crumple`` tears the margin."""
    angle = np.linspace(-np.pi, np.pi, 40, endpoint=False)
    radius = 1 - lobing * np.abs(np.sin(angle * 2.5)) - 0.2 * (np.abs(angle) / np.pi) ** 2
    radius *= 1 - crumple * rng.random(len(angle))
    points = (np.stack([np.cos(angle), np.sin(angle)], 1) * radius[:, None] + 1) * (TEXTURE_PX - 1) / 2
    mask = np.zeros((TEXTURE_PX, TEXTURE_PX), np.uint8)
    cv2.fillPoly(mask, [points.round().astype(np.int32)], (255,), cv2.LINE_AA)
    return mask.astype(np.float32) / 255
