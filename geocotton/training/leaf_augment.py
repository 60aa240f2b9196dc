"""Close-up augmentation that takes away the cues by which a photo's source gives its class away."""

from collections.abc import Sequence

import cv2
import numpy as np

from geocotton.inference.classifier import prepare
from geocotton.simulate.leaves import smooth_noise
from geocotton.simulate.soil import paint_soil
from geocotton.training.augment import recolour


def cut_out(image: np.ndarray) -> np.ndarray | None:
    """A small uint8 mask of a leaf on a plain background, or None if the background is not plain."""
    lab = cv2.cvtColor(prepare(image, 96), cv2.COLOR_RGB2LAB).astype(np.float32) * (0.35, 1, 1)
    border = np.vstack([lab[0], lab[-1], lab[:, 0], lab[:, -1]])
    background = np.median(border, axis=0)
    if np.percentile(np.linalg.norm(border - background, axis=1), 80) > 11:
        return None
    differs = (np.linalg.norm(lab - background, axis=2) > 19).astype(np.uint8)
    contours, _ = cv2.findContours(differs, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    mask = np.zeros_like(differs)
    if contours:
        cv2.drawContours(mask, [max(contours, key=cv2.contourArea)], 0, (255,), -1)
    return cv2.blur(mask, (2, 2)) if 0.08 < mask.mean() / 255 < 0.85 else None


def vary(
    image: np.ndarray,
    mask: np.ndarray | None,
    size: int,
    scenery: Sequence[np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """The leaf turned, moved and rescaled, often on another background, as another camera would see it."""
    swap = rng.random() < (0.35 if mask is None else 0.8)
    zoom = np.exp(rng.uniform(-0.45, 0.15) if swap and mask is None else rng.uniform(-0.12, 0.4))
    turn = cv2.getRotationMatrix2D(
        (0, 0), rng.uniform(0, 360) if rng.random() < 0.6 else 90 * int(rng.integers(4)), zoom * size
    )[:, :2]
    turn = turn * np.exp(rng.normal(0, 0.08, 2)) * (1, rng.choice([-1, 1]))
    shift = size * (0.5 + rng.normal(0, 0.05, 2)) - turn.sum(1) / 2

    def placed(layer: np.ndarray, border: int) -> np.ndarray:
        return cv2.warpAffine(
            layer, np.column_stack([turn / layer.shape[1::-1], shift]), (size, size), borderMode=border
        )

    picture = placed(
        image if max(image.shape) < 1.7 * size * zoom else cv2.pyrDown(image), cv2.BORDER_REFLECT
    )
    if swap:
        if mask is None:  # the leaf is somewhere in the middle
            distance = np.hypot(*(np.mgrid[-1:1:32j, -1:1:32j])) + 0.08 * smooth_noise(rng, (32, 32), 8)
            mask = (255 * (12 * (rng.uniform(0.85, 1.05) - distance)).clip(0, 1)).astype(np.uint8)
        cover = placed(mask, cv2.BORDER_CONSTANT).astype(np.float32) / 255
        picture = cv2.blendLinear(picture, backdrop(size, scenery, rng), cover, 1 - cover)
    return camera(picture, rng)


def camera(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Jitter colour, resolution and sharpening."""
    size, kind = len(picture), rng.random()
    if kind < 0.25:
        picture = prepare(prepare(picture, int(size * rng.uniform(0.45, 0.9))), size)
    elif kind < 0.5:
        amount = rng.uniform(0.3, 1.5)
        picture = cv2.addWeighted(picture, 1 + amount, cv2.GaussianBlur(picture, (5, 5), 0), -amount, 0)
    return recolour(picture, rng) if rng.random() < 0.8 else picture


def backdrop(size: int, scenery: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Paper, cloth, soil, or a piece of one of the ``scenery`` photos."""
    kind = rng.random()
    if kind < 0.3:
        colour = rng.uniform(0, 255) + rng.normal(0, rng.choice([6, 50]), 3)
        return (
            (colour * (1 + 0.08 * smooth_noise(rng, (size, size), size / 2))[..., None])
            .clip(0, 255)
            .astype(np.uint8)
        )
    if kind < 0.45 or not len(scenery):
        return cv2.convertScaleAbs(paint_soil(rng, (size, size), rng.uniform(0.002, 0.01)))
    photo = scenery[int(rng.integers(len(scenery)))]
    side = int(min(photo.shape[:2]) * rng.uniform(0.3, 1))
    top, left = (rng.integers(length - side + 1) for length in photo.shape[:2])
    return np.ascontiguousarray(
        np.rot90(prepare(photo[top : top + side, left : left + side], size), int(rng.integers(4)))
    )


def unanswerable(
    leaf: np.ndarray, size: int, not_leaves: Sequence[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """A picture that deserves no answer: a leaf blurred past reading, bare ground, or man-made shapes."""
    kind = rng.random()
    if kind < 0.25:
        if rng.random() < 0.5:
            return recolour(
                cv2.GaussianBlur(prepare(leaf, size), (0, 0), size * rng.uniform(0.02, 0.05)), rng
            )
        return recolour(
            np.rot90(
                cv2.blur(prepare(leaf, size), (int(size * rng.uniform(0.12, 0.25)), 3)), int(rng.integers(4))
            ).copy(),
            rng,
        )
    picture = backdrop(size, not_leaves, rng)
    for _ in range(rng.integers(25) if kind > 0.55 else 0):
        colour, width = (rng.uniform(0, 255) + rng.normal(0, 45, 3)).tolist(), int(rng.choice([-1, -1, 1, 3]))
        a, b = (tuple(point) for point in rng.integers(-size // 4, size * 5 // 4, (2, 2)).tolist())
        shape = rng.integers(4)
        if shape == 0:
            cv2.circle(picture, a, int(rng.integers(size // 3)), colour, width)
        elif shape == 1:
            cv2.putText(picture, str(rng.integers(10**6)), a, 0, rng.uniform(0.3, 1.5), colour)
        else:
            (cv2.rectangle if shape == 2 else cv2.line)(
                picture, a, b, colour, width if shape == 2 else abs(width)
            )
    return camera(picture, rng)
