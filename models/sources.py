"""The real pictures behind the bundled detectors. README.md lists the sources and the folder layout.

The stock holds nothing from `orthos/`, the `patch_` scenes or a `val` split: they are for scoring.
"""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from geocotton.conditions import AERIAL_CONDITIONS, HEALTHY, STRESS
from geocotton.photos import load_rgb
from geocotton.simulate import Materials
from geocotton.simulate.leaves import REFERENCE_GREEN, TEXTURE_PX
from geocotton.training.box_formats import read_label_set
from geocotton.training.samples import Sample

FOLDS = {
    "a": ("UGA-BSAIL", "Javi-RS", "UTokyo-FieldPhenomics-Lab", "aipal-nchu", "mfm2174"),
    "b": ("houjiawei11", "AJFeng", "paglab", "dahalsweekar", "AndresHerrera", "filipematias23"),
    "c": ("geezacoleman", "dodge-ttu", "Anindya-web", "danforthcenter", "oceam", "harshitha-8"),
}
"""The owners of the scenes' repositories. A fold's model sees no picture from its owners."""
_CLOSED = {"cotton_closed_overcast", "cotton_closed_sun", "soybean_closed", "cotton_flowering_shadows"}
_CLOSED |= {"cotton_stitching_blur"}
RIPE = {"cotton_defoliated_wet", "cotton_defoliated_rows", "cotton_open_bolls"}
_SINGLE_LEAVES = {"cotad", "ripon", "cosev", "sarcld"}
"""Sources of close-ups that show one leaf in the middle of the frame."""


@dataclass(frozen=True)
class Canopy:
    """An RGB picture of a crop with no visible disease."""

    image: np.ndarray
    leaves: np.ndarray
    """Which pixels are crop."""
    cm: float
    """The size of a pixel. Coarse mosaics and close views are passed off as nearer to 1 cm than they are."""
    owner: str
    ripe: bool = False
    whole: bool = True
    """Whether it looks like a field as it is. Otherwise it only lends its leaves and its soil."""


@dataclass(frozen=True)
class Stock:
    """Everything real that training draws on."""

    canopies: dict[str, list[Canopy]]
    materials: Materials
    potato: list[Sample]
    seedlings: list[Sample]


def gather(data: Path) -> Stock:
    return Stock(
        _scenes(data) | _textures(data), materials(data, "train"), potato(data, "train"), _seedlings(data)
    )


def fold_of(owner: str) -> str:
    """The fold that leaves this owner out, or "" if every model may see it."""
    return next((fold for fold, owners in FOLDS.items() if owner in owners), "")


def scene_table(data: Path) -> list[dict[str, str]]:
    """The rows of `scenes.csv`, each with its `name` and its `owner`."""
    with (data / "scenes/scenes.csv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    return [row | {"name": Path(row["file"]).stem, "owner": row["source"].split("/")[0]} for row in rows]


def greener_part(image: np.ndarray) -> np.ndarray:
    """The leaves of a picture that shows both crop and soil, by Otsu's threshold."""
    red, green, blue = np.log(cv2.GaussianBlur(image, (0, 0), 0.8) + np.float32(25)).transpose(2, 0, 1)
    greenness = (128 + 250 * (green - 0.8 * red - 0.2 * blue)).clip(0, 255).astype(np.uint8)
    return cv2.threshold(greenness, 0, 1, cv2.THRESH_OTSU)[1] > 0


def _scenes(data: Path) -> dict[str, list[Canopy]]:
    found = {}
    for row in scene_table(data):
        if row["sick"]:
            continue
        cm = float(row["cm_per_px"])
        image = Sample(load_rgb(data / "scenes" / row["file"])).scaled(min(cm / 0.5, 1)).image[:900, :900]
        closed = row["name"] in _CLOSED | RIPE
        leaves = np.ones(image.shape[:2], bool) if closed else greener_part(image)
        found[row["name"]] = [Canopy(image, leaves, np.clip(cm, 0.5, 2), row["owner"], row["name"] in RIPE)]
    return found


def _textures(data: Path) -> dict[str, list[Canopy]]:
    def pictures(folder: str, every: int, scale: float) -> list[np.ndarray]:
        paths = sorted((data / folder).iterdir())[::every]
        return [Sample(load_rgb(path)).scaled(scale).image for path in paths]

    def closed(image: np.ndarray, cm: float, owner: str) -> Canopy:
        return Canopy(image, np.ones(image.shape[:2], bool), cm, owner)

    def lender(image: np.ndarray, owner: str) -> Canopy:
        return Canopy(image, greener_part(image), 0.7, owner, whole=False)

    # The yellowest soybean is ripening, and the right of the cotton shows two black bars.
    soybean = sorted(
        pictures("canopies/soybean", 2, 0.6), key=lambda own: own[..., 0].mean() / own[..., 1].mean()
    )
    cotton = [image[:, :380] for image in pictures("canopies/cotton_one_day", 2, 1)]
    return {
        "soybean": [closed(image, 0.67, "Winchester1896") for image in soybean[: len(soybean) * 2 // 3]],
        "cotton_one_day": [closed(image, 0.8, "houjiawei11") for image in cotton],
        "red_soil": [lender(image, "brincolnar") for image in pictures("canopies/red_soil", 6, 0.5)],
        "peanut": [lender(image, "ptdkhoa") for image in pictures("canopies/peanut", 3, 0.5)],
        "weeds": [
            lender(image, "Khileshhhub") for image in pictures("leaves-more/train/not_cotton", 3, 0.25)
        ],
    }


def potato(data: Path, split: str) -> list[Sample]:
    """Real potato plants at 1 cm. Their `stressed` is the partial label `stress`."""
    return [
        replace(sample, names=np.where(sample.names == HEALTHY, HEALTHY, STRESS).astype(object)).scaled(0.3)
        for sample in read_label_set(data / "aerial-potato")[split]
    ]


def _seedlings(data: Path) -> list[Sample]:
    """Real seedlings in stubble, taken as healthy."""
    samples = read_label_set(data / "aerial-seedlings")["train"][::3]
    return [replace(sample, names=np.full(len(sample.names), HEALTHY, object)) for sample in samples]


def stubble(data: Path, split: str) -> list[np.ndarray]:
    """Real stubble: clips of seedlings, with each one covered by the ground beside its row."""
    clips = []
    for sample in read_label_set(data / "aerial-seedlings")[split][1::4]:
        image, beside = sample.image.copy(), np.roll(sample.image, 40, axis=1)
        for left, top, right, bottom in np.add(sample.boxes, [-8, -8, 8, 8]).clip(0).astype(int):
            image[top:bottom, left:right] = beside[top:bottom, left:right]
        clips.append(image)
    return clips


def materials(data: Path, split: str) -> Materials:
    """Leaves and soils for the simulator; `train` and `val` share none."""
    with (data / "leaves/index.csv").open(encoding="utf-8") as index:
        rows = [
            row
            for row in csv.DictReader(index)
            if row["path"].startswith(split)
            and row["label"] in AERIAL_CONDITIONS
            and row["source"] in _SINGLE_LEAVES
        ]
    blades = np.stack([_middle(load_rgb(data / "leaves" / row["path"])) for row in rows])
    condition, source = (np.array([row[key] for row in rows]) for key in ("label", "source"))
    return Materials(_leaf_textures(blades, condition, source), stubble(data, split))


def _leaf_textures(
    blades: np.ndarray, condition: np.ndarray, source: np.ndarray
) -> dict[str, list[np.ndarray]]:
    """Textures by condition, from the middles of close-ups.

    Each source has its own camera and light, so colours are taken relative to that source's
    healthy leaves. Only the more discoloured half of each disease is kept: the rest would look
    healthy from the air and teach false alarms.
    """
    colours = np.median(blades, axis=(1, 2))
    for name in set(source):
        healthy = (source == name) & (condition == HEALTHY)
        reference = np.median(colours[healthy if healthy.any() else condition == HEALTHY], axis=0)
        blades[source == name] *= REFERENCE_GREEN / reference
    chroma = blades / (blades.sum(axis=-1, keepdims=True) + 1)
    discoloured = np.abs(chroma - REFERENCE_GREEN / REFERENCE_GREEN.sum()).mean(axis=(1, 2, 3))
    textures = {}
    for name in sorted(set(condition.tolist())):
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
