"""Real scenes turned into trials with known truth, as docs/accuracy.md describes them."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

HEALTHY, SICK = 1, 2
SIDE_M = 20


@dataclass(frozen=True)
class Trial:
    source: str
    kind: str
    """``healthy``, ``painted`` or ``patch``."""
    name: str
    rgb: np.ndarray
    valid: np.ndarray
    truth: np.ndarray
    gsd_m: float
    cell_m: float = 2.0

    def passed_by(self, hot: np.ndarray) -> bool:
        wrongly = hot[self.truth == HEALTHY].mean()
        if self.kind == "healthy":
            return wrongly <= 0.03
        return hot[self.truth == SICK].mean() >= 0.6 and wrongly <= 0.15

    def coarsened(self, gsd_m: float) -> "Trial":
        if gsd_m <= self.gsd_m:
            return self
        size = [round(side * self.gsd_m / gsd_m) for side in self.truth.shape[::-1]]
        rgb, valid = (cv2.resize(a, size, interpolation=cv2.INTER_AREA) for a in (self.rgb, self.valid))
        truth = cv2.resize(self.truth, size, interpolation=cv2.INTER_NEAREST)
        return replace(self, rgb=rgb, valid=np.uint8(255) * (valid > 127), truth=truth, gsd_m=gsd_m)

    def mirrored(self) -> "Trial":
        missing = [(0, max(round(SIDE_M / self.gsd_m) - side, 0)) for side in self.truth.shape]
        valid, truth = (np.pad(layer, missing, "symmetric") for layer in (self.valid, self.truth))
        return replace(self, rgb=np.pad(self.rgb, [*missing, (0, 0)], "symmetric"), valid=valid, truth=truth)

    def lit(self, name: str, gains: np.ndarray) -> "Trial":
        return replace(self, name=name, rgb=(self.rgb * np.float32(gains)).clip(0, 255).astype(np.uint8))

    def as_jpeg(self, quality: int) -> "Trial":
        _, file = cv2.imencode(".jpg", self.rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
        return replace(self, rgb=cv2.imdecode(file, cv2.IMREAD_COLOR_RGB))

    def turned(self, degrees: float) -> "Trial":
        middle = np.array(self.truth.shape[::-1]) / 2
        side = int(2 * np.hypot(*middle))
        turn = cv2.getRotationMatrix2D(middle, degrees, 1)
        turn[:, 2] += side / 2 - middle
        rgb, valid = (cv2.warpAffine(layer, turn, (side, side)) for layer in (self.rgb, self.valid))
        truth = cv2.warpAffine(self.truth, turn, (side, side), flags=cv2.INTER_NEAREST)
        return replace(self, name="turned", rgb=rgb, valid=np.uint8(255) * (valid == 255), truth=truth)

    def painted(self, name: str, beyond_m: np.ndarray) -> "Trial":
        """Yellow leaves wherever ``beyond_m``, the distance outside the patch, is negative."""
        rgb = np.where((beyond_m < 0)[..., None], yellowed(self.rgb), self.rgb)
        truth = np.select([beyond_m < -1, beyond_m > 2], [SICK, HEALTHY]).astype(np.uint8)
        return replace(self, kind="painted", name=name, rgb=rgb, truth=truth)


def yellowed(rgb: np.ndarray) -> np.ndarray:
    """Each pixel in which green leads, turned to a yellow of the same texture."""
    yellow = rgb[..., [1, 1, 2]] * np.float32([1.21, 1.25, 0.6])
    is_leaf = rgb[..., 1] > np.maximum(rgb[..., 0], rgb[..., 2])
    return np.where(is_leaf[..., None], yellow.clip(0, 255).astype(np.uint8), rgb)


def scenes(data: Path) -> Iterator[Trial]:
    """The trials of `scenes/`, from which the rule's constants were chosen."""
    with (data / "scenes/scenes.csv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    for row in rows:
        rgb = cv2.imread(str(data / "scenes" / row["file"]), cv2.IMREAD_COLOR_RGB)
        scene = _healthy(row["source"], rgb, float(row["cm_per_px"]) / 100)
        if row["sick"]:
            truth = np.zeros_like(scene.truth)
            for column, value in (("clean", HEALTHY), ("sick", SICK)):
                for left, top, right, bottom in (map(int, box.split()) for box in row[column].split(";")):
                    truth[top:bottom, left:right] = value
            valid = np.uint8(255) * rgb.any(-1)
            scene = replace(scene, kind="patch", truth=truth, valid=valid, cell_m=float(row["cell_m"]))
        yield from _variants(scene, paint=bool(row["paint"]))


def other_canopies(data: Path) -> Iterator[Trial]:
    """Trials from pictures of other farms, which had no part in choosing the constants."""
    sets = {
        "canopies/soybean": (0.004, True),
        "canopies/red_soil": (0.004, False),
        "canopies/peanut": (0.003, False),
        "aerial-seedlings/val/images": (0.01, False),
    }
    for folder, (gsd_m, paint) in sets.items():
        files = sorted((data / folder).iterdir())
        for file in files[:: len(files) // 10][:10]:
            yield from _variants(_healthy(folder, cv2.imread(str(file), cv2.IMREAD_COLOR_RGB), gsd_m), paint)


def _healthy(source: str, rgb: np.ndarray, gsd_m: float) -> Trial:
    everywhere = np.ones(rgb.shape[:2], np.uint8)
    return Trial(source, "healthy", "as is", rgb, 255 * everywhere, HEALTHY * everywhere, gsd_m)


def _variants(scene: Trial, paint: bool) -> Iterator[Trial]:
    """Each is made at up to 0.8 cm, and given at the 4 cm at which canopy is measured."""
    scene = scene.coarsened(0.008)
    if scene.kind == "healthy":
        scene = scene.mirrored()
    south, east = np.indices(scene.truth.shape, np.float32) * scene.gsd_m
    shade = (2.5 - 5 * east[:1] / east.max()).clip(0, 1)[..., None]
    variants = [
        scene,
        scene.turned(35),
        scene.lit("warm", np.array([1.1, 1, 0.9])),
        scene.lit("cool", np.array([0.9, 1, 1.1])),
        scene.lit("shade", 1 - shade * [0.45, 0.42, 0.35]),
    ]
    if scene.gsd_m < 0.04:
        variants.append(replace(scene, name="4 cm"))
    if paint:
        variants.append(scene.painted("a disc", np.hypot(east - 7, south - 8) - 3.5))
        variants.append(scene.painted("two thirds", south - 0.67 * south.max()))
    return (variant.coarsened(0.04) for variant in variants)
