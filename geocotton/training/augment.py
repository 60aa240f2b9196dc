"""The CottoNet paper's augmentations, and those that a mosaic's own faults call for."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from geocotton.training.samples import Sample

Draw = Callable[[], Sample]
Rect = tuple[int, int, int, int]
_MIN_VISIBLE = 0.2


def compose(draw: Draw, size: int, rng: np.random.Generator, mixed: bool = True) -> Sample:
    """One ``size`` square for training: a crop or, if ``mixed``, also a mosaic of four or a CutMix of two."""
    first = draw()
    mixed = mixed and first.boxed
    rects: list[Rect] = [(0, 0, size, size)]
    if mixed and rng.random() < (0.85 if min(first.image.shape[:2]) < 0.8 * size else 0.3):
        x, y = (int(v) for v in rng.integers(int(size * 0.3), int(size * 0.7), 2))
        rects = [(0, 0, x, y), (x, 0, size, y), (0, y, x, size), (x, y, size, size)]
    elif mixed and rng.random() < 0.15:
        x, y = (int(v) for v in rng.integers(0, size // 2, 2))
        rects.append((x, y, x + size // 2, y + size // 2))

    image = np.zeros((size, size, 3), np.uint8)
    boxes, names = np.zeros((0, 4)), np.zeros(0, object)
    for index, rect in enumerate(rects):
        piece = crop(draw() if index else first, rect[2] - rect[0], rect[3] - rect[1], rng)
        image[rect[1] : rect[3], rect[0] : rect[2]] = piece.image
        showing = _area(_clip(boxes, rect)) < 0.6 * _area(boxes)
        boxes = np.vstack([boxes[showing], piece.boxes + np.tile(rect[:2], 2)])
        names = np.concatenate([names[showing], piece.names])
    sample = Sample(degrade(image, rng), boxes, names, boxed=first.boxed)
    return blank_border(sample, rng) if rng.random() < 0.12 else sample


def crop(sample: Sample, width: int, height: int, rng: np.random.Generator) -> Sample:
    """A randomly scaled, flipped, turned and recoloured piece; black where the picture ends."""
    linear = np.diag(np.exp(rng.uniform(-0.35, 0.35) + rng.normal(0, 0.05, 2)) * rng.choice([-1, 1], 2))
    if rng.random() < 0.5:
        linear = linear[::-1]
    source = np.array(sample.image.shape[1::-1])
    slack = np.abs(linear @ source) - (width, height)
    shift = np.array([width, height]) / 2 - linear @ source / 2 + rng.uniform(-0.5, 0.5, 2) * slack
    # OpenCV puts pixel centres on whole numbers; boxes put pixel edges there.
    warp = np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5])
    image = cv2.warpAffine(sample.image, warp, (width, height))
    corners = sample.boxes.reshape(-1, 2, 2) @ linear.T + shift
    moved = replace(sample, image=recolour(image, rng), boxes=np.sort(corners, 1).reshape(-1, 4))
    return _within(moved, (0, 0, width, height))


def recolour(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shift hue, saturation, value, gamma and white balance; hue only a little, as it is the symptom."""
    angle, saturation = rng.normal(0, 0.11), np.exp(rng.normal(0, 0.22))
    grey = np.full((3, 3), 1 / 3)
    turn = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)
    matrix = grey + saturation * (np.cos(angle) * (np.eye(3) - grey) + np.sin(angle) * turn)
    matrix *= np.exp(rng.normal(0, 0.17) + rng.normal(0, 0.035, (3, 1)))
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.17))
    return cv2.LUT(cv2.transform(image, matrix), curve.astype(np.uint8))


def degrade(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shadows, coarser pixels, Gaussian blur, sharpening and salt-and-pepper noise."""
    size = len(image)
    if rng.random() < 0.2:
        shade = np.full((32, 32, 3), 255, np.uint8)
        corners = rng.integers(-8, 40, (4, 2)).astype(np.int32)
        cv2.fillPoly(shade, [corners], (rng.uniform(110, 200) * np.array([0.95, 1, 1.1])).tolist())
        image = cv2.multiply(image, cv2.resize(shade, (size, size)), scale=1 / 255)
    kind = rng.random()
    if kind < 0.25:
        small = (round(size / rng.uniform(1.2, 2.4)),) * 2
        image = cv2.resize(cv2.resize(image, small, interpolation=cv2.INTER_AREA), (size, size))
    elif kind < 0.35:
        image = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.4, 1.1))
    elif kind < 0.55:
        amount = rng.uniform(0.3, 1.2)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (3, 3), 0), -amount, 0)
    if rng.random() < 0.1:
        rows, columns = rng.integers(size, size=(2, size * size // 300))
        image[rows, columns] = 255 * rng.integers(2, size=(len(rows), 1))
    return image


def blank_border(sample: Sample, rng: np.random.Generator) -> Sample:
    """Black out the sides, as a mosaic's mask and edge do."""
    size = len(sample.image)
    left, top, right, bottom = (
        int(v) for v in rng.integers(int(size * 0.45), size=4) * rng.integers(2, size=4)
    )
    rect = (left, top, size - right, size - bottom)
    image = np.zeros_like(sample.image)
    image[top : rect[3], left : rect[2]] = sample.image[top : rect[3], left : rect[2]]
    return _within(replace(sample, image=image), rect)


def _within(sample: Sample, rect: Rect) -> Sample:
    clipped = _clip(sample.boxes, rect)
    area = _area(clipped)
    keep = ((area > _MIN_VISIBLE * _area(sample.boxes)) & (area > 9)) | (area > 24 * 24)
    return replace(sample, boxes=clipped[keep], names=sample.names[keep], early=None)


def _clip(boxes: np.ndarray, rect: Rect) -> np.ndarray:
    return boxes.clip(rect[:2] * 2, rect[2:] * 2)


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
