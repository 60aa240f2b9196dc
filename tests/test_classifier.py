"""Close-up photos: loading, the early exits, and training."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational
from safetensors import safe_open
from safetensors.torch import save_file
from scenes import lon_lat
from scipy.spatial.distance import cdist
from typer.testing import CliRunner

import geocotton
from geocotton import GeocottonError
from geocotton.cli import app
from geocotton.conditions import canonical
from geocotton.inference import cpu
from geocotton.inference.classifier import (
    ClassifierInfo,
    answer_at,
    classify_pictures,
    locate_classifier,
    read_classifier,
)
from geocotton.networks.familiarity import Familiarity
from geocotton.networks.rfcottnet import (
    ClassifierArchitecture,
    RFCottNet,
    load_classifier,
    load_training_photos,
)
from geocotton.photos import gps_position, load_rgb
from geocotton.simulate.flight import gps_exif
from geocotton.simulate.leaves import smooth_noise
from geocotton.training import classifier_job
from geocotton.training.classifier_export import write_classifier
from geocotton.training.classifier_scores import answers_from, exits_of
from geocotton.training.leaf_data import Leaf
from geocotton.training.leaf_splits import new_splits, read_folders, same_splits

TINTS = {"Healthy Leaf": (60, 150, 50), "Amy worm": (150, 70, 40)}


def picture(name, seed):
    noise = smooth_noise(np.random.default_rng(seed), (96, 128), 5)[..., None]
    return (np.array(TINTS[name]) * (1 + 0.25 * noise)).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def class_folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaves")
    for offset, name in enumerate(TINTS):
        (folder / name).mkdir()
        for seed in range(24):
            image = picture(name, 100 * offset + seed)
            Image.fromarray(image).save(folder / name / f"{seed}.jpg")
            Image.fromarray(cv2.resize(np.rot90(image[::-1]), None, fx=0.8, fy=0.8) // 5 * 4).save(
                folder / name / f"copy{seed}.png"
            )
    return folder


@pytest.fixture(scope="module")
def trained(class_folders, tmp_path_factory):
    """It calls brown pictures army worm, and green ones healthy."""
    folder = tmp_path_factory.mktemp("trained") / "mine"
    scores = geocotton.train_classifier(class_folders, folder, epochs=4, batch=8, seed=3)
    return folder, scores


def test_training_on_class_folders(trained, class_folders):
    folder, scores = trained
    assert scores["new"]["accuracy"] == scores["exports"]["int8"] == 1
    assert read_classifier(folder / "mine.leaf.onnx").info.classes == ("army_worm", "healthy")
    assert (folder / "mine.leaf.onnx").stat().st_size < 0.4 * (folder / "mine.float.leaf.onnx").stat().st_size
    assert geocotton.evaluate(folder / "mine.leaf.onnx", class_folders)["macro_f1"] == 1


def test_near_copies_never_straddle_a_split(class_folders):
    splits = [
        {leaf.group for leaf in own} for own in vars(new_splits(read_folders([class_folders]), 0)).values()
    ]
    assert all(splits)
    assert sum(map(len, splits)) == len(set.union(*splits)) == 48


def test_a_trained_classifier_states_its_limits_and_doubts_a_colour_that_it_never_saw(trained):
    classifier = read_classifier(trained[0] / "mine.leaf.onnx")
    assert classifier.info.answer_threshold == 0.8  # no calibration photo was wrong
    assert "knows only these: army worm, healthy." in classifier.info.limits
    brown = cv2.resize(picture("Amy worm", 900), (224, 224))
    answers = classify_pictures(classifier, [brown, brown[..., ::-1].copy()])
    assert [answer.condition for answer in answers] == ["army_worm", "uncertain"]


def test_the_old_score_is_that_of_the_start(trained, class_folders, tmp_path, monkeypatch):
    monkeypatch.setattr(classifier_job, "_export", lambda *_: {})
    monkeypatch.setattr(classifier_job, "calibrate", lambda network, info, *_: info)
    folder, first = trained
    again = geocotton.train_classifier(
        class_folders, tmp_path, start=folder / "mine.safetensors", epochs=1, batch=2, minutes=1e-5, seed=3
    )
    assert again["old"] == first["new"] != first["old"]


def test_export_scores_on_the_photos_that_training_kept_back(trained, class_folders, tmp_path, monkeypatch):
    def digests(splits):
        return [{leaf.digest for leaf in own} for own in vars(splits).values()]

    expected = digests(new_splits(read_folders([class_folders]), seed=3))
    moved = shutil.copytree(class_folders, tmp_path / "moved")
    for path in list(moved.rglob("*.jpg")):
        path.rename(path.with_stem(path.stem[::-1] + "x"))
    monkeypatch.setattr(classifier_job, "_batches", lambda *_: None)
    monkeypatch.setattr(classifier_job, "_export", lambda network, info, splits, *_: digests(splits))
    assert geocotton.export(trained[0] / "mine.safetensors", moved, tmp_path / "out") == expected

    shutil.rmtree(moved / "Amy worm")
    with pytest.raises(GeocottonError, match="no training photos of army_worm"):
        geocotton.export(trained[0] / "mine.safetensors", moved, tmp_path / "out")


def test_weights_are_never_scored_on_their_training_photos_alone(trained, class_folders):
    photos = load_training_photos(trained[0] / "mine.safetensors")
    seen = [leaf for leaf in read_folders([class_folders]) if leaf.digest in photos.trained]
    with pytest.raises(GeocottonError, match="none is left to score"):
        same_splits(seen, photos, ("army_worm", "healthy"))


def test_files_without_distances_from_format_1_still_work(tmp_path):
    weights = locate_classifier("default", ".safetensors")
    with safe_open(weights, "pt") as file:
        tensors = {key: file.get_tensor(key) for key in file.keys() if "familiarity" not in key}  # noqa: SIM118
    stored = json.loads((Path(__file__).parent / "format_1/models.json").read_text())["classifier"]
    stored["classes"] = read_classifier("default").info.classes
    text = {"architecture": '{"backbone":"mobilenetv3","quantised":false}', "classifier": json.dumps(stored)}
    save_file(tensors, tmp_path / "old.safetensors", text)

    network, info = load_classifier(tmp_path / "old.safetensors")
    write_classifier(tmp_path / "old.leaf.onnx", network, info)
    old, leaf = read_classifier(tmp_path / "old.leaf.onnx"), cv2.resize(picture("Amy worm", 0), (224, 224))
    assert len(old.model.outputs) == 5
    assert old.info.limits
    (found,), (expected,) = (
        classify_pictures(old, [leaf]),
        answers_from(exits_of(network, [Leaf(leaf, "")], 224), info),
    )
    assert (found.best_guess, found.confidence) == (
        expected.best_guess,
        pytest.approx(expected.confidence, abs=1e-3),
    )


def test_confidence_halves_at_the_reach_and_a_strange_photo_never_leaves_early():
    logits, info = (
        np.log([0.98, 0.01, 0.01])[:, None, None],
        ClassifierInfo(classes=("a", "b"), reach=(2, 2, 2)),
    )
    near, far = np.array([0.5, 9]), np.array([2, 0.5])
    assert answer_at(0, logits, info, near).condition == "a"
    assert answer_at(0, logits, info, far) is None
    last = answer_at(2, logits, info, far)
    assert (last.condition, last.best_guess, last.confidence) == ("uncertain", "a", pytest.approx(0.49))


def test_distances_are_mahalanobis_over_each_class_median():
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    means = rng.normal(size=(400, 5)) * (1, 2, 3, 1, 1) + 8 + 6 * np.eye(5)[labels]
    layer = Familiarity(5, 2)
    layer.remember(torch.tensor(means).float(), torch.tensor(labels), torch.tensor([1, 2]))

    points = means / np.linalg.norm(means, axis=1, keepdims=True)
    centres = np.stack([points[labels == label].mean(0) for label in (0, 1)])
    covariance = np.cov((points - centres[labels]).T)
    inverse = np.linalg.inv(covariance + 0.05 * covariance.diagonal().mean() * np.eye(5))
    expected = cdist(points, centres, "mahalanobis", VI=inverse)
    expected /= [np.median(expected[labels == label, label]) * (label + 1) for label in (0, 1)]
    assert layer(torch.tensor(means).float()).numpy() == pytest.approx(expected, rel=0.01)


def test_rounding_a_wide_whitening_keeps_the_distances():
    torch.manual_seed(0)
    labels = torch.arange(600) % 2
    layer, means = Familiarity(256, 2), torch.randn(600, 256) + 2 + labels[:, None] * torch.randn(256)
    layer.remember(means, labels, torch.ones(2))
    exact = layer(means)
    layer.freeze()
    assert layer.integers.dtype == torch.int8
    assert layer(means).numpy() == pytest.approx(exact.numpy(), rel=0.01)


def test_evaluate_on_unknown_classes_alone_gives_no_accuracy(tmp_path):
    (tmp_path / "boll rot").mkdir()
    Image.new("RGB", (64, 64), "white").save(tmp_path / "boll rot/blank.png")
    printed = CliRunner().invoke(app, ["evaluate", "default", str(tmp_path)]).output
    assert "knows none of these classes. It abstained on 100%" in printed


def test_published_class_names():
    published = [
        "Leaf Redding",
        "Amy worm",
        "Leaf Hopper Jassids",
        "Cotton curl virus",
        "Herbicide Growth Damage",
        "Healthy Leaf",
        "Target spot",
    ]
    assert [canonical(name) for name in published] == [
        "leaf_reddening",
        "army_worm",
        "jassids",
        "curl_virus",
        "herbicide_damage",
        "healthy",
        "target_spot",
    ]


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "phone"
    folder.mkdir()
    Image.fromarray(picture("Amy worm", 900)).save(
        folder / "patch.HEIC", exif=gps_exif(*lon_lat(9, 6), 3.0).tobytes()
    )
    Image.fromarray(picture("Amy worm", 901)).save(
        folder / "elsewhere.png", exif=gps_exif(*lon_lat(22, 1), 3.0)
    )
    Image.fromarray(picture("Healthy Leaf", 902)).save(folder / "=no gps.jpg")
    (folder / "broken.jpg").write_bytes((folder / "=no gps.jpg").read_bytes()[:900])
    return folder


def test_classify_writes_a_row_for_every_photo(photos, trained, tmp_path):
    (tmp_path / "where.csv").write_text("file;lat;lon\nC:\\DCIM\\=NO GPS.JPG;1,5;2,5")
    geocotton.classify(
        photos,
        tmp_path / "out.csv",
        classifier=trained[0] / "mine.leaf.onnx",
        positions=tmp_path / "where.csv",
    )
    table = pd.read_csv(tmp_path / "out.csv", index_col="file")
    assert list(table.columns[:6]) == [
        "condition",
        "best_guess",
        "confidence",
        "exit",
        "latitude",
        "longitude",
    ]
    assert table["condition"].to_dict() == {
        "'=no gps.jpg": "healthy",
        "broken.jpg": "uncertain",
        "elsewhere.png": "army_worm",
        "patch.HEIC": "army_worm",
    }
    assert table.loc["patch.HEIC", ["longitude", "latitude"]].tolist() == pytest.approx(
        lon_lat(9, 6), abs=1e-7
    )
    assert table["latitude"].iloc[0] == 1.5
    assert "cannot be read" in table["problem"]["broken.jpg"]


@pytest.mark.parametrize("backbone", ["mobilevitv2", "mobilenetv3"])
def test_int8_matches_torch_and_an_exit_really_skips_the_later_stages(backbone, tmp_path, monkeypatch):
    torch.manual_seed(0)
    network = RFCottNet(ClassifierArchitecture(backbone=backbone, quantised=True), 2)
    leaves = [Leaf(cv2.resize(picture(name, seed), (64, 64)), "") for name in TINTS for seed in range(4)]
    with torch.no_grad():
        for _ in range(25):
            network(torch.from_numpy(np.stack([leaf.image for leaf in leaves])).permute(0, 3, 1, 2) / 255)
        network.exits[0][-1].bias[-1] = -9
    info = ClassifierInfo(classes=("a", "b"), input_px=64, exit_thresholds=(0, 2))
    exits = exits_of(network, leaves, 64)
    sure = np.sort([answer.confidence for answer in answers_from(exits, info)])
    gap = np.diff(sure).argmax()
    info = info.model_copy(update={"exit_thresholds": (float(sure[gap : gap + 2].mean()), 2)})
    write_classifier(tmp_path / "m.leaf.onnx", network, info)

    batches, real = [], cpu.CpuRuntime.run
    monkeypatch.setattr(
        cpu.CpuRuntime, "run", lambda self, inputs: batches.append(len(inputs)) or real(self, inputs)
    )
    answers, expected = (
        classify_pictures(read_classifier(tmp_path / "m.leaf.onnx"), [leaf.image for leaf in leaves]),
        answers_from(exits, info),
    )
    assert batches == [8, gap + 1, gap + 1]
    assert [answer.exit for answer in answers] == [answer.exit for answer in expected]
    assert [answer.confidence for answer in answers] == pytest.approx(
        [answer.confidence for answer in expected], abs=0.1
    )


def test_leaving_on_confidence_or_on_entropy():
    logits = np.log([0.7, 0.15, 0.15])[:, None, None]
    by_confidence = ClassifierInfo(classes=("a", "b"))
    assert replace(answer_at(0, logits, by_confidence), heat=None, confidence=None) == type(
        answer_at(2, logits, by_confidence)
    )("uncertain", "a", None, 1, None)
    entropy = -(0.7 * np.log(0.7) + 0.3 * np.log(0.15)) / np.log(3)
    for margin, leaves in ((-0.01, True), (0.01, False)):
        by_entropy = by_confidence.model_copy(
            update={"rule": "entropy", "exit_thresholds": (1 - entropy + margin, 1)}
        )
        assert (answer_at(0, logits, by_entropy) is not None) == leaves


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_loads_upright(orientation, tmp_path):
    upright = picture("Amy worm", 0)
    stored = [
        upright,
        upright[:, ::-1],
        upright[::-1, ::-1],
        upright[::-1],
        upright.swapaxes(0, 1),
        np.rot90(upright),
        upright[::-1, ::-1].swapaxes(0, 1),
        np.rot90(upright, -1),
    ]
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(stored[orientation - 1]).save(tmp_path / "p.png", exif=exif)
    assert np.array_equal(load_rgb(tmp_path / "p.png"), upright)


@pytest.mark.parametrize("change", [{2: (0, 0, 0), 4: (0, 0, 0)}, {2: (IFDRational(0, 0),) * 3}, {1: ""}])
def test_zeroed_or_incomplete_gps_is_no_position(change, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "p.jpg", exif=gps_exif(-70.5, -33.25))
    with Image.open(tmp_path / "p.jpg") as photo:
        assert gps_position(photo) == (-70.5, -33.25, None)
        photo.getexif().get_ifd(ExifTags.IFD.GPSInfo).update(change)
        assert gps_position(photo) is None


def test_a_detector_is_not_a_classifier(photos):
    with pytest.raises(GeocottonError, match="not a classifier"):
        geocotton.classify(photos, classifier=geocotton.inference.model_file.locate("cottonet-n"))


@pytest.mark.parametrize(("name", "accuracy"), [("default", 0.94), ("rf-cott-net", 0.92)])
def test_the_bundled_classifiers_on_real_photos(name, accuracy, data):
    phone = geocotton.classify(data / "phone", classifier=name).set_index("file")
    assert set(phone["condition"]) == {"uncertain"}
    assert phone["latitude"].notna().tolist() == [True, False, False, True]
    leaves = geocotton.classify(data / "leaves/val", classifier=name)
    assert (leaves["best_guess"] == leaves["file"].str.partition("/")[0]).mean() > accuracy


def test_the_default_names_the_wilts_and_no_disease_on_weeds(data):
    table = geocotton.classify(data / "leaves-more/val")
    said = table.groupby(table["file"].str.partition("/")[0])["condition"]
    for label, answers in said:
        assert set(answers) <= {label, "uncertain"}
        assert (answers == label).mean() > 0.6
