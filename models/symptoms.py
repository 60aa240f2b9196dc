"""Painting on real foliage: symptoms, and all that looks like them and is not.

Pictures are float32 RGB in 0..255, and are changed in place. Paint keeps the leaves' own light and shade.
"""

import cv2
import numpy as np

from geocotton.conditions import STRESS
from geocotton.simulate import Materials
from geocotton.simulate.leaves import REFERENCE_GREEN, painted_texture, smooth_noise

_LUMA = np.array([0.3, 0.6, 0.1], np.float32)
_FADED = np.array(
    [
        (172, 186, 28),
        (196, 196, 36),
        (176, 174, 66),
        (190, 176, 50),
        (160, 150, 84),
        (168, 136, 84),
        (122, 90, 56),
    ]
)
"""From lemon through straw to brown."""
_OLD_LEAVES = np.array([(180, 170, 70), (170, 140, 70), (150, 96, 70), (170, 130, 110), (150, 160, 80)])
_FLOWERS = np.array([(245, 240, 205), (250, 250, 245), (235, 220, 110), (214, 120, 160)])
_DRY = np.array([(104, 72, 52), (136, 98, 70), (66, 52, 44), (84, 76, 52), (110, 62, 56)])
_LINT = np.array([240, 238, 238])


class Foliage:
    """The leaves of a picture, with the light on each and the colour that they had when healthy."""

    def __init__(self, image: np.ndarray, leaves: np.ndarray, rng: np.random.Generator) -> None:
        self.image, self.rng = image, rng
        self.opacity = cv2.GaussianBlur(leaves.astype(np.float32), (0, 0), 0.6)
        self.green = np.array(cv2.mean(image, leaves.astype(np.uint8))[:3], np.float32) + 1
        self.light = (image @ _LUMA / (self.green @ _LUMA)).clip(0, 1.6)
        self.leaf_px = rng.uniform(5, 11)

    def vary(self) -> None:
        """Another variety, from blue-green to yellow-green, as uneven as a healthy crop is."""
        rng = self.rng
        if rng.random() < 0.6:
            yellowness = rng.uniform(0, 1)
            red, blue = 0.55 + 0.37 * yellowness, rng.uniform(0.35, 1.05 - 0.3 * yellowness)
            green = np.clip(self.green[1] * np.exp(rng.normal(0.1, 0.25)), 45, 165) * np.array([red, 1, blue])
            self._blend(self.image * (green / self.green).astype(np.float32), 1)
            self.green = green.astype(np.float32)
        for size_px, most in ((self.leaf_px, 0.1), (rng.uniform(40, 200), 0.04)):
            drift = rng.uniform(0, most) * smooth_noise(rng, self.light.shape, size_px) * self.opacity
            self.image *= cv2.merge([1 + 1.5 * drift, 1 + drift, 1 + 0.3 * drift])

    def decorate(self) -> None:
        """Flowers, glare, and old leaves, of which late cotton has many."""
        rng = self.rng
        if rng.random() < 0.5:
            self._paint(self._any(_OLD_LEAVES), self._some_leaves(rng.uniform(0, 0.24)) * rng.uniform(0.5, 1))
        if rng.random() < 0.2:
            self._paint(self._any(np.array([(150, 165, 165)])), self._some_leaves(rng.uniform(0, 0.2)) * 0.6)
        for _ in range(rng.choice([0, 0, 1, 2])):
            self._dot(self._any(_FLOWERS), rng.uniform(1, 12))

    def ripen(self) -> None:
        """Leaves that dry and fall, round open bolls."""
        share = self.rng.choice([0.4, 0.8, 1, 1, 1])
        dry = self._some_leaves(share) if share < 1 else 1
        self._paint(self._any(_DRY), dry * self.rng.uniform(0.8, 1))
        self._dot(_LINT * self.rng.uniform(0.7, 1.05), np.exp(self.rng.uniform(np.log(12), np.log(90))))

    def sicken(self, condition: str, where: np.ndarray, materials: Materials) -> None:
        """Paint ``condition`` on the leaves in the mask ``where``."""
        rng, shape = self.rng, self.light.shape
        severity = (rng.uniform(0.35, 1) + 0.12 * smooth_noise(rng, shape, 60)).clip(0.3, 1)
        weight = cv2.blur(where.astype(np.float32), (9, 9))
        if condition == STRESS and rng.random() < 0.6:  # every leaf fades alike
            self._paint(self._any(_FADED), weight * (0.35 + 0.65 * severity))
            return
        blades = self._any(_FADED) if condition == STRESS else self._blades(condition, materials)
        self._paint(blades, weight * self._some_leaves(0.15 + 0.8 * severity) * rng.uniform(0.8, 1))

    def _any(self, colours: np.ndarray) -> np.ndarray:
        mix = self.rng.dirichlet(np.full(len(colours), 0.3)) @ colours
        return (mix * self.rng.normal(1, 0.04, 3)).astype(np.float32)

    def _blades(self, condition: str, materials: Materials) -> np.ndarray:
        """A picture-sized patchwork of sick leaves, both photographed and drawn."""
        rng, photos, side = self.rng, materials.leaves[condition], round(self.leaf_px)
        blades = [
            photos[rng.integers(len(photos))] if rng.random() < 0.5 else painted_texture(rng, condition)
            for _ in range(8)
        ]
        small = np.stack([cv2.resize(blade, (side, side), interpolation=cv2.INTER_AREA) for blade in blades])
        patchwork = small[rng.integers(8, size=(16, 16))].swapaxes(1, 2).reshape(16 * side, 16 * side, 3)
        turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1)
        return cv2.warpAffine(patchwork, turn, self.light.shape[::-1], borderMode=cv2.BORDER_WRAP)

    def _some_leaves(self, share: float | np.ndarray) -> np.ndarray:
        """Weights in 0..1 that pick about ``share`` of the leaves, and follow their outlines."""
        noise = smooth_noise(self.rng, self.light.shape, self.leaf_px)
        noise += self.rng.uniform(0, 1.5) * (cv2.blur(self.light, (3, 3)) - 1)
        rank = 1 / (1 + np.exp(1.9 * noise))  # about uniform
        return ((share - rank) / (0.3 * share + 0.01) + 0.5).clip(0, 1)

    def _paint(self, colour: np.ndarray, weight: float | np.ndarray) -> None:
        """``colour`` is as it would look beside the simulator's reference green."""
        exposure = (self.green @ _LUMA) / (REFERENCE_GREEN @ _LUMA)
        cast = (self.green / REFERENCE_GREEN / exposure) ** self.rng.uniform(0.25, 0.6)
        self._blend(cv2.merge([self.light] * 3) * (colour * (cast * exposure**0.7)), weight)

    def _dot(self, colour: np.ndarray, per_m2: float) -> None:
        rng, dots = self.rng, np.zeros(self.light.shape, np.float32)
        count = round(per_m2 * dots.size / 10_000)
        dots[tuple(rng.integers(dots.shape, size=(count, 2)).T)] = rng.uniform(0.4, 1.5, count)
        sigma = rng.uniform(0.9, 2.2)
        weight = (cv2.GaussianBlur(dots, (0, 0), sigma) * 20 * sigma**2 - 0.7).clip(0, 1)
        self._blend(cv2.merge([0.7 + 0.2 * self.light] * 3) * colour.astype(np.float32), weight)

    def _blend(self, colours: np.ndarray, weight: float | np.ndarray) -> None:
        weight = (weight * self.opacity).astype(np.float32)
        self.image[:] = cv2.blendLinear(
            colours.astype(np.float32, copy=False), self.image, weight, 1 - weight
        )
