"""What a detector does on pictures that it never trained on. All pictures here are RGB at 1 cm."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import rasterio
import sources
from train_detector import recipes_of

from geocotton.conditions import HEALTHY
from geocotton.inference.detector import diagnose
from geocotton.inference.model_file import read_detector
from geocotton.photos import load_rgb
from geocotton.simulate import random_spec, simulate_field
from geocotton.survey.picture import detect_in_picture
from geocotton.training.detector_export import Candidate
from geocotton.training.samples import Sample, from_field

FIELD_PX = 960
"""Four of the detector's windows."""


def load(model: str | Path) -> Candidate:
    return Candidate.of_file(read_detector(model))


def unseen_by(name: str, folder: Path) -> dict[str, Candidate]:
    """For each fold, the exported form of the detector ``name`` that never saw it."""
    return {
        recipe.without: load(folder / f"{own}.int8.onnx")
        for own, recipe in recipes_of(name).items()
        if recipe.without
    }


def plants(model: Candidate, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre of each plant found, and whether it is called sick. Black is masked, as in a mosaic."""
    boxes, scores = detect_in_picture(image, model.run, model.info, model.tile_px)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    seen = cv2.dilate(image.max(2), None)[tuple(centres.astype(int).T[::-1])] > 0
    return centres[seen], diagnose(scores[seen], model.info)[0] != HEALTHY


def scene(data: Path, row: dict[str, str]) -> np.ndarray:
    return Sample(load_rgb(data / "scenes" / row["file"])).scaled(float(row["cm_per_px"])).image


def ortho(data: Path, name: str, window: tuple[slice, slice] = np.s_[:, :]) -> np.ndarray:
    with rasterio.open(data / "orthos" / f"{name}.tif") as raster:
        image = np.ascontiguousarray(raster.read((1, 2, 3)).transpose(1, 2, 0)[window])
        return Sample(image).scaled(100 * raster.res[0]).image


def as_field(image: np.ndarray) -> np.ndarray:
    """Mirrored, or cut, to a square of ``FIELD_PX``."""
    return np.pad(image, [(0, FIELD_PX), (0, FIELD_PX), (0, 0)], "symmetric")[:FIELD_PX, :FIELD_PX].copy()


def turned(field: np.ndarray, degrees: float = 45) -> np.ndarray:
    turn = cv2.getRotationMatrix2D((FIELD_PX / 2, FIELD_PX / 2), degrees, 1)
    return cv2.warpAffine(field, turn, (FIELD_PX, FIELD_PX), flags=cv2.INTER_CUBIC)


def flown_at(image: np.ndarray, cm: float) -> np.ndarray:
    """As a mosaic of ``cm`` a pixel reaches the detector."""
    return cv2.resize(Sample(image).scaled(1 / cm).image, image.shape[1::-1])


def lights(field: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The field as it is, turned, in two other white balances, and half in a cloud's shade."""
    shade = np.interp(np.arange(FIELD_PX), [0.3 * FIELD_PX, 0.5 * FIELD_PX], [1, 0])[:, None]
    gains = {"warm": [1.1, 1, 0.9], "cool": [0.9, 1, 1.1], "shade": 1 - shade * [0.45, 0.42, 0.35]}
    yield "as is", field
    yield "turned", turned(field, 35)
    for name, gain in gains.items():
        yield name, cv2.convertScaleAbs(field * np.float32(gain))


def healthy_fields(
    data: Path, models: Mapping[str, Candidate]
) -> Iterator[tuple[str, Candidate, np.ndarray]]:
    """Each scene of 2 cm or finer with no visible disease: its name, its fold's model and a field of it."""
    for row in sources.scene_table(data):
        fold = sources.fold_of(row["owner"])
        if not row["sick"] and float(row["cm_per_px"]) <= 2 and fold in models:
            yield row["name"], models[fold], as_field(scene(data, row))


def false_alarms(data: Path, models: Mapping[str, Candidate], cm: float) -> dict[str, float]:
    """The share of plants called sick in each healthy field, flown at ``cm``."""
    calls = {
        name: plants(model, flown_at(field, cm))[1] for name, model, field in healthy_fields(data, models)
    }
    return {name: float(sick.mean()) for name, sick in calls.items() if len(sick)}


def count_changes(model: Candidate, field: np.ndarray) -> list[float]:
    """How turning, JPEG at quality 75 and a blur of 1 cm change the count in the field's inner circle."""
    _, jpeg = cv2.imencode(".jpg", field[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 75])
    views = field, turned(field), cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB), cv2.GaussianBlur(field, (0, 0), 1)
    counts = [
        (np.hypot(*(plants(model, view)[0] - FIELD_PX / 2).T) < 0.47 * FIELD_PX).sum() for view in views
    ]
    return [count / max(counts[0], 1) - 1 for count in counts[1:]]


def yellowed(field: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The field with the green in a disc turned yellow, by a rule that training never uses; and that disc."""
    where = np.hypot(*(np.indices(field.shape[:2]) - FIELD_PX / 2)) < FIELD_PX / 4
    hsv = cv2.cvtColor(field, cv2.COLOR_RGB2HSV)
    leaves = where & (hsv[..., 0] > 30) & (hsv[..., 0] < 95)
    hsv[leaves, 0] = 28
    hsv[leaves, 1:] = (hsv[leaves, 1:] * 1.25).clip(0, 255)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), where


def simulated(data: Path, count: int, cm: float = 1, diseased: bool = True) -> list[Sample]:
    """Squares of separate plants, from leaves and soils that training never saw, photographed at ``cm``."""
    stock = sources.materials(data, "val")
    specs = (replace(random_spec(1_000_000 + seed, diseased=diseased), hedge=False) for seed in range(count))
    return [from_field(simulate_field(spec, cm / 100, stock)).scaled(cm) for spec in specs]
