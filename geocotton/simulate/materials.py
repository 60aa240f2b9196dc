"""Photographed leaves and soils, which set the simulator's colours and textures for training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from geocotton.conditions import HEALTHY
from geocotton.simulate.leaves import REFERENCE_GREEN, TEXTURE_PX


@dataclass(frozen=True)
class Materials:
    """Leaf textures by condition, and RGB uint8 soil patches at about 1 cm a pixel."""

    leaves: Mapping[str, Sequence[np.ndarray]] = field(default_factory=dict)
    soils: Sequence[np.ndarray] = ()


def leaf_textures(
    photos: Sequence[np.ndarray], conditions: Sequence[str], sources: Sequence[str]
) -> dict[str, list[np.ndarray]]:
    """Cut textures from the middle of RGB close-ups of single leaves.

    Each source has its own camera and light, so colours are taken relative to that source's
    healthy leaves. Only the more discoloured half of each disease is kept: the rest would look
    healthy from the air and teach false alarms.
    """
    blades = np.stack([_middle(photo) for photo in photos])
    condition, source = np.array(conditions), np.array(sources)
    colours = np.median(blades, axis=(1, 2))
    for name in set(sources):
        healthy = (source == name) & (condition == HEALTHY)
        reference = np.median(colours[healthy if healthy.any() else condition == HEALTHY], axis=0)
        blades[source == name] *= REFERENCE_GREEN / reference
    chroma = blades / (blades.sum(axis=-1, keepdims=True) + 1)
    discoloured = np.abs(chroma - REFERENCE_GREEN / REFERENCE_GREEN.sum()).mean(axis=(1, 2, 3))
    textures = {}
    for name in sorted(set(conditions)):
        own = condition == name
        middle = np.median(discoloured[own])
        keep = discoloured <= middle if name == HEALTHY else discoloured >= middle
        textures[name] = list(blades[own & keep].clip(0, 255))
    return textures


def _middle(photo: np.ndarray) -> np.ndarray:
    height, width = photo.shape[:2]
    half = min(height, width) // 6
    blade = photo[height // 2 - half : height // 2 + half, width // 2 - half : width // 2 + half]
    return cv2.resize(blade, (TEXTURE_PX,) * 2, interpolation=cv2.INTER_AREA).astype(np.float32)
