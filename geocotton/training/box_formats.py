"""Reading YOLO, COCO and VOC label sets."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import yaml

from geocotton.conditions import canonical
from geocotton.errors import GeocottonError
from geocotton.photos import find_photos, load_rgb
from geocotton.training.samples import Sample
from geocotton.training.splits import SPLIT_NAMES

_SLACK = 0.02
"""How far, as a share of the picture, a box may stick out before it counts as a mistake."""


def read_label_set(path: Path) -> dict[str, list[Sample]]:
    """Samples by split: ``train``, ``val``, ``test``, or ``""`` where the set names none.

    ``path`` is a YOLO ``data.yaml``, a COCO ``.json``, or a folder holding either or VOC ``.xml`` files.
    """
    readers = {".yaml": _yolo, ".yml": _yolo, ".json": _coco, ".xml": _voc}
    root = path if path.is_dir() else path.parent
    below = sorted(p for p in path.rglob("*") if not p.name.startswith(".")) if path.is_dir() else [path]
    for suffix, reader in readers.items():
        splits: dict[str, list[Sample]] = {}
        photos: dict[str, list[Path]] = {}
        for file in (p for p in below if p.suffix.lower() == suffix and p.is_file()):
            photos = photos or _by_name(
                root if path.is_dir() else root.resolve().parent if root.name == "annotations" else root
            )
            try:
                for split, sample in reader(file, photos):
                    splits.setdefault(split or _split_of(file.relative_to(root)), []).append(sample)
            except (
                ValueError,
                LookupError,
                TypeError,
                OSError,
                yaml.YAMLError,
                ElementTree.ParseError,
            ) as error:
                raise GeocottonError(
                    f"{file} is not a valid label file ({error!r}). Export it again."
                ) from error
        if splits:
            return splits
    raise GeocottonError(
        f"{path} holds no labelled pictures. Give a YOLO data.yaml, a COCO .json, a folder of VOC .xml "
        "files, or a result folder with reviewed squares."
    )


def _by_name(root: Path) -> dict[str, list[Path]]:
    photos: dict[str, list[Path]] = {}
    for photo in find_photos(root):
        photos.setdefault(photo.stem, []).append(photo)
    return photos


def _split_of(path: Path) -> str:
    words = canonical(" ".join(path.with_suffix("").parts)).split("_")
    return next(
        (SPLIT_NAMES[bare] for word in words if (bare := word.rstrip("0123456789")) in SPLIT_NAMES), ""
    )


def _picture(name: str, label_file: Path, photos: dict[str, list[Path]]) -> Path:
    """The photo that a label file names. Of several with that name, the one nearest to it."""
    named = Path(name.replace("\\", "/"))
    if named.stem not in photos:
        raise GeocottonError(f"{label_file} labels {name}, which is missing. Put the picture in the set.")
    wanted = {*label_file.parts, *named.parts, _split_of(Path(label_file.name))}
    return max(photos[named.stem], key=lambda photo: len(wanted & set(photo.parts)))


def _sample(
    photo: Path,
    label_file: Path,
    boxes: Sequence[Sequence[float]],
    names: Sequence[str],
    relative: bool = False,
) -> Sample:
    image = load_rgb(photo)
    size = np.tile(image.shape[1::-1], 2)
    corners = np.array(boxes, float).reshape(-1, 4) * (size if relative else 1)
    inside = ((corners >= -_SLACK * size) & (corners <= (1 + _SLACK) * size)).all(1)
    corners = corners.clip(0, size)
    for index in np.flatnonzero(~(inside & (corners[:, 2:] > corners[:, :2]).all(1))):
        raise GeocottonError(
            f"{label_file}: box {index + 1} of {photo.name} is empty or outside its "
            f"{size[0]} x {size[1]} picture. Correct or delete it."
            + (" YOLO positions are shares of the picture, from 0 to 1." if relative else "")
        )
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise GeocottonError(f"{label_file}: a box of {photo.name} has no class name. Give it one.")
    # Roboflow names augmented copies of one picture NAME.rf.HASH.
    group = photo.stem.partition(".rf.")[0]
    return Sample(image, corners, np.array([canonical(name) for name in names], object), group=group)


def _yolo(file: Path, _photos: dict[str, list[Path]]) -> Iterator[tuple[str, Sample]]:
    spec = yaml.safe_load(file.read_text("utf-8-sig"))
    listed = spec["names"].items() if isinstance(spec["names"], dict) else enumerate(spec["names"])
    names = {index: "" if name is None else str(name) for index, name in listed}
    for split in ("train", "val", "test"):
        entries = spec.get(split) or []
        for entry in [entries] if isinstance(entries, str) else entries:
            # Exports often name a root on the exporter's machine, or start with a needless "../".
            options = [
                file.parent / (spec.get("path") or "") / entry,
                file.parent / entry.removeprefix("../"),
            ]
            place = next((option for option in options if option.exists()), None)
            if place is None and split != "test":
                raise GeocottonError(f"{file}: `{split}: {entry}` does not exist. Correct the path.")
            for photo in _listed(place) if place else []:
                yield split, _yolo_sample(photo, names)


def _listed(place: Path) -> list[Path]:
    if place.is_dir():
        return find_photos(place)
    return [place.parent / line.strip() for line in place.read_text("utf-8-sig").splitlines() if line.strip()]


def _yolo_sample(photo: Path, names: dict[int, str]) -> Sample:
    folders = list(photo.parts)
    if "images" in folders:
        folders[len(folders) - 1 - folders[::-1].index("images")] = "labels"
    file = Path(*folders).with_suffix(".txt")
    boxes, classes = [], []
    for number, line in enumerate(file.read_text("utf-8-sig").splitlines() if file.exists() else [], 1):
        if not line.strip():
            continue
        try:
            index, *values = (float(word) for word in line.split())
            classes.append(names[index])  # type: ignore[index]
            if len(values) > 5:  # an outline
                points = np.reshape(values, (-1, 2))
                boxes.append([*points.min(0), *points.max(0)])
            else:
                x, y, width, height = values[:4]
                boxes.append([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
        except (ValueError, KeyError) as error:
            raise GeocottonError(
                f"{file}, line {number}: {line.strip()[:80]!r} is not `class x y width height`, with "
                f"decimal points and a class among {list(names)}. Correct the line."
            ) from error
    return _sample(photo, file, boxes, classes, relative=True)


def _coco(file: Path, photos: dict[str, list[Path]]) -> Iterator[tuple[str, Sample]]:
    spec = json.loads(file.read_bytes())
    if not isinstance(spec, dict) or "annotations" not in spec:
        return
    names = {category["id"]: category["name"] for category in spec["categories"]}
    plants: dict[object, list[dict]] = {image["id"]: [] for image in spec["images"]}
    for plant in spec["annotations"]:
        plants[plant["image_id"]].append(plant)
    for image in spec["images"]:
        own = plants[image["id"]]
        boxes = [[x, y, x + w, y + h] for x, y, w, h in (map(float, plant["bbox"]) for plant in own)]
        photo = _picture(image["file_name"], file, photos)
        yield "", _sample(photo, file, boxes, [names[plant["category_id"]] for plant in own])


def _voc(file: Path, photos: dict[str, list[Path]]) -> Iterator[tuple[str, Sample]]:
    root = ElementTree.parse(file).getroot()
    if root.tag != "annotation":
        return
    plants = root.findall("object")
    sides = ("xmin", "ymin", "xmax", "ymax")
    boxes = [[float(plant.findtext(f"bndbox/{side}", "")) for side in sides] for plant in plants]
    photo = _picture(file.name if file.stem in photos else root.findtext("filename", ""), file, photos)
    yield "", _sample(photo, file, boxes, [plant.findtext("name", "") for plant in plants])
