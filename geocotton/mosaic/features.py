"""What is kept of a photo while it is matched: a small picture, its colours, and spots to know it by."""

from dataclasses import dataclass

import cv2
import numpy as np

from geocotton.mosaic.reduced import Reduced
from geocotton.photos import at_most

_SPOT_PICTURE_PX, _SPOT_SIGMA_PX, _SPOTS = 500, 1.5, 1300
_SIFT_PICTURE_PX, _SIFT_FEATURES = 1100, 3000
_RINGS = np.concatenate(
    [
        radius_px * np.exp(2j * np.pi * (np.arange(count) + ring / 2) / count)
        for ring, (radius_px, count) in enumerate([(2, 6), (4, 10), (6, 12), (8.5, 12), (11, 12), (14, 12)])
    ]
)
"""Where the texture round a spot is read, as complex offsets."""


@dataclass(frozen=True)
class Features:
    texture: np.ndarray
    """The small picture in grey, with the same brightness and contrast everywhere."""
    thumbnail: np.ndarray
    pixels: np.ndarray
    """``[n, 2]``: columns and rows in ``texture``."""
    descriptors: np.ndarray
    """``[n, k]``, of unit length."""

    def centred(self, pixels: np.ndarray) -> np.ndarray:
        """Picture points as the camera model takes them."""
        size = np.array(self.texture.shape[::-1])
        return (pixels + 0.5 - size / 2) * (1, -1) / size.max()


def sample(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """``image`` between its pixels, at ``[rows, columns, 2]`` places."""
    places = pixels.astype(np.float32)
    return cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)  # type: ignore[call-overload]


def find_features(photo: Reduced, thorough: bool) -> Features:
    """Spots of one size, or, if ``thorough``, SIFT's of every size, which take 50 times as long to find."""
    texture = _evened(photo.grey)
    searched = at_most(photo.grey, _SIFT_PICTURE_PX) if thorough else at_most(texture, _SPOT_PICTURE_PX)
    pixels, descriptors = _sift(searched) if thorough else _spots(searched)
    return Features(texture, photo.thumbnail, _rescaled(pixels, searched, texture), descriptors)


def _rescaled(pixels: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return (pixels + 0.5) * np.divide(target.shape[1::-1], source.shape[1::-1]) - 0.5


def _evened(grey: np.ndarray) -> np.ndarray:
    """Brings out the faint texture of bare soil, and spreads features over the picture."""
    window = (31, 31)
    detail = cv2.subtract(grey, cv2.blur(grey, window), dtype=cv2.CV_16S)
    contrast = cv2.blur(cv2.convertScaleAbs(detail, alpha=4), window).astype(np.int16) + 4
    return cv2.convertScaleAbs(cv2.divide(detail, contrast, scale=128).clip(-128), beta=128)


def _spots(texture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Light and dark blobs, each described by the texture on rings round it.

    One size is enough, since a flight keeps its height. The rings start from the direction in which the
    surroundings brighten, so headings do not matter.
    """
    fine, broad = (
        cv2.GaussianBlur(texture.astype(np.float32), (0, 0), factor * _SPOT_SIGMA_PX) for factor in (1, 3)
    )
    curvature = cv2.Sobel(fine, -1, 2, 0) * cv2.Sobel(fine, -1, 0, 2) - cv2.Sobel(fine, -1, 1, 1) ** 2
    peaks = (curvature == cv2.dilate(curvature, np.ones((5, 5), np.uint8))) & (curvature > 1)
    margin = 6
    found = np.argwhere(peaks[margin:-margin, margin:-margin]) + margin
    if not len(found):
        return np.zeros((0, 2)), np.zeros((0, len(_RINGS)), np.float32)
    y, x = found[np.argsort(-curvature[tuple(found.T)], kind="stable")[:_SPOTS]].T
    uphill = np.arctan2(broad[y + 1, x] - broad[y - 1, x], broad[y, x + 1] - broad[y, x - 1])
    places = (x + 1j * y)[:, None] + np.exp(1j * uphill)[:, None] * _RINGS
    rings = sample(fine - broad, np.dstack([places.real, places.imag]))
    rings -= rings.mean(1, keepdims=True)
    return np.column_stack([x, y]), rings / (np.linalg.norm(rings, axis=1, keepdims=True) + 1e-6)


def _sift(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sift = cv2.SIFT.create(
        min(_SIFT_FEATURES, grey.size // 150), contrastThreshold=0.03, enable_precise_upscale=True
    )
    keys, found = sift.detectAndCompute(cv2.createCLAHE(3.0, (8, 8)).apply(grey), None)
    if not keys:
        return np.zeros((0, 2)), np.zeros((0, 128), np.float32)
    histograms = np.asarray(found, np.float32)
    return np.asarray(cv2.KeyPoint.convert(keys)), np.sqrt(histograms / (histograms.sum(1)[:, None] + 1))
