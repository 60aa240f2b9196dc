import json
import sqlite3
from contextlib import closing

import cv2
import geopandas as gpd
import numpy as np
import onnx
import pyogrio
import pytest
import shapely
import torch
from label_sets import simulated_fields, write_yolo
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scenes import add_rows, area

import geocotton
from geocotton import GeocottonError
from geocotton.conditions import AERIAL_CONDITIONS
from geocotton.inference.detector import diagnose
from geocotton.inference.model_file import DetectorInfo, locate, read_detector
from geocotton.networks.cottonet import load_weights
from geocotton.simulate import FieldSpec, Focus, random_spec, simulate_field
from geocotton.survey.picture import detect_in_picture
from geocotton.training import detector_export, loop
from geocotton.training.augment import compose
from geocotton.training.box_formats import read_label_set
from geocotton.training.detector_data import read_labelled
from geocotton.training.detector_fit import Feed, Source, fit_detector
from geocotton.training.metrics import score_detector
from geocotton.training.samples import Sample, from_field

INFO = DetectorInfo(classes=("healthy", "a", "b"), resolution_cm=1, exclusive_classes=True)


@pytest.fixture(scope="module")
def fields():
    return simulated_fields(8)


@pytest.fixture
def yolo(fields, tmp_path):
    return write_yolo(tmp_path / "set", {"train": fields[:5], "val": fields[5:]})


def test_the_three_formats_give_the_same_samples(fields, yolo, tmp_path):
    sample = fields[0]
    for kind in ("coco", "voc"):
        (tmp_path / kind).mkdir()
        Image.fromarray(sample.image).save(tmp_path / kind / "p.png")
    plants = list(zip(sample.names, sample.boxes.tolist(), strict=True))
    coco = {
        "images": [{"id": 7, "file_name": "C:\\labelling\\p.png"}],
        "categories": [{"id": 1, "name": "Healthy"}, {"id": 5, "name": "Leaf Redding"}],
        "annotations": [
            {"image_id": 7, "category_id": 1 if n == "healthy" else 5, "bbox": [a, b, c - a, d - b]}
            for n, (a, b, c, d) in plants
        ],
    }
    (tmp_path / "coco/_annotations.json").write_text(json.dumps(coco), "utf-8-sig")
    objects = "".join(
        "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>".format(
            n, *box
        )
        for n, box in plants
    )
    (tmp_path / "voc/p.xml").write_text(f"<annotation><filename>p.png</filename>{objects}</annotation>")
    for read in (
        read_label_set(yolo)["train"],
        read_label_set(tmp_path / "coco")[""],
        read_label_set(tmp_path / "voc")[""],
    ):
        assert read[0].boxes == pytest.approx(sample.boxes)
        assert read[0].names.tolist() == sample.names.tolist()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 1.4 0.5 0.1 0.1", "outside"),
        ("7 0.5 0.5 0.1 0.1", "line 1"),
        ("0 0,5 0,5 0,1 0,1", "decimal points"),
    ],
)
def test_bad_boxes_stop_before_training(line, message, yolo, tmp_path):
    (yolo / "train/labels/2.txt").write_text(line)
    with pytest.raises(GeocottonError, match=rf"2\.txt.*{message}"):
        geocotton.train_detector(yolo, tmp_path / "model")


def test_misspelt_and_missing_labels_stop_before_training(yolo, tmp_path):
    (yolo / "data.yaml").write_text((yolo / "data.yaml").read_text().replace("healthy", "helthy"))
    with pytest.raises(GeocottonError, match="misspelling of `healthy`"):
        geocotton.train_detector(yolo, tmp_path / "model")
    for file in yolo.rglob("*.txt"):
        file.write_text("")
    with pytest.raises(GeocottonError, match="labels are empty"):
        geocotton.train_detector(yolo, tmp_path / "model")


def test_boxes_follow_their_pixels_through_every_augmentation():
    image = np.full((200, 260, 3), 40, np.uint8)
    image[40:100, 50:90] = 230
    sample, rng, checked = (
        Sample(image, np.array([[50.0, 40, 90, 100]]), np.array(["a"], object)),
        np.random.default_rng(0),
        0,
    )
    for _ in range(60):
        picture = compose(lambda: sample, 160, rng)
        for left, top, right, bottom in picture.boxes.round().astype(int):
            assert (picture.image[top:bottom, left:right].max(2) > 80).mean() > 0.4
            checked += 1
    assert checked > 30


def test_map50_agrees_with_pycocotools():
    rng, samples, predictions, truth, found = np.random.default_rng(0), [], [], [], []
    for image in range(5):
        corner = rng.uniform(0, 600, (150, 2))
        boxes, labels = np.hstack([corner, corner + rng.uniform(10, 40, (150, 2))]), rng.integers(3, size=150)
        guesses, scores = (
            boxes[rng.integers(150, size=200)] + rng.normal(0, 2, (200, 4)),
            rng.uniform(0.01, 1, (200, 3)),
        )
        samples.append(Sample(np.zeros((1, 1, 3)), boxes, np.array(INFO.classes, object)[labels]))
        predictions.append((guesses, scores))
        entry = lambda box, label, image=image: {
            "image_id": image,
            "category_id": int(label),
            "bbox": [*box[:2], *(box[2:] - box[:2])],
        }
        truth += [
            entry(box, label) | {"area": 1, "iscrowd": 0} for box, label in zip(boxes, labels, strict=True)
        ]
        found += [
            entry(box, label) | {"score": own[label]}
            for box, own in zip(guesses, scores, strict=True)
            for label in range(3)
        ]
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": i} for i in range(5)],
        "categories": [{"id": i} for i in range(3)],
        "annotations": [t | {"id": i + 1} for i, t in enumerate(truth)],
    }
    coco.createIndex()
    judge = COCOeval(coco, coco.loadRes(found), "bbox")
    judge.params.maxDets, judge.params.iouThrs = [1000], np.array([0.5])
    judge.evaluate()
    judge.accumulate()
    assert score_detector(samples, predictions, INFO).map50 == pytest.approx(
        judge.eval["precision"][0, :, :, 0, 0].mean()
    )


def test_f1_confusion_and_early_detection():
    boxes = np.array([[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9], [60, 0, 69, 9.0]])
    sample = Sample(
        np.zeros((1, 1, 3)), boxes[:3], np.array(["a", "a", "healthy"], object), np.array([True, True, False])
    )
    scores = score_detector([sample], [(boxes, np.eye(3)[[1, 2, 0, 0]])], INFO)
    assert (scores.f1, scores.early_detection, scores.sick_flagged) == (
        {"a": 2 / 3, "healthy": 2 / 3},
        0.5,
        1,
    )
    assert (scores.confusion["a"]["b"], scores.confusion["(none)"]["healthy"]) == (1, 1)


def test_an_interrupted_training_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_S", -1)

    def trained(checkpoint, stop_at=2.0, job="job"):
        torch.manual_seed(0)
        network, steps = torch.nn.Linear(3, 1), []

        def losses(rng, done):
            if done >= stop_at:
                raise KeyboardInterrupt
            steps.append(done)
            return {"fit": (network(torch.tensor(rng.random(3), dtype=torch.float32)) - 1).square().sum()}

        loop.fit(
            network,
            losses,
            loop.Schedule(20, learning_rate=0.1),
            tmp_path / checkpoint,
            job,
            torch.device("cpu"),
        )
        return network.weight.tolist(), len(steps)

    with pytest.raises(KeyboardInterrupt):
        trained("a.pt", stop_at=0.5)
    assert trained("a.pt") == (trained("b.pt")[0], 10)
    assert trained("a.pt", job="other")[1] == 20


RED_VARIETY, ROT = Focus(6, 9, 5, "leaf_reddening", 0.7, 1), Focus(15, 9, 4, "fusarium_wilt", 0.7, 1)


@pytest.fixture
def reviewed(tmp_path):
    """A user whose red plants are a healthy variety, and whose yellow ones have root rot.

    The labels are the simulator's truth. The bundled model calls both kinds sick, so renaming cannot help.
    """
    field = simulate_field(FieldSpec(20, 18, "squaring", (RED_VARIETY, ROT), seed=1))
    result = geocotton.run(field.write(tmp_path / "f.tif"), tmp_path / "out")
    squares = geocotton.review(result.folder, squares=8, side=3)
    assert set(squares["purpose"]) == {"uncertain", "random"}
    assert {"healthy", "leaf_reddening"} <= set(
        pyogrio.read_dataframe(result.package.path, "labels")["condition"]
    )
    corners = field.on_map(field.plants.boxes_m.reshape(-1, 2)).reshape(-1, 4)
    names = np.where(field.plants.condition == ROT.condition, "Root rot", "healthy")
    truth = gpd.GeoDataFrame({"condition": names}, geometry=shapely.box(*corners.T), crs=field.crs)
    truth.to_file(result.package.path, layer="labels")
    grid = np.array([(x, y, x + 3, y + 3) for x in (2.5, 6.5, 11.5, 15.5) for y in (1, 5, 9, 13)])
    outlines = shapely.box(*field.on_map(grid.reshape(-1, 2)).reshape(-1, 4).T)
    gpd.GeoDataFrame(geometry=outlines, crs=field.crs).to_file(result.package.path, layer="label_areas")
    return result


def mark_done(result, count):
    areas = pyogrio.read_dataframe(result.package.path, "label_areas")
    areas.assign(done=areas.index < count).to_file(result.package.path, layer="label_areas")


def test_from_corrections_in_qgis_to_a_better_map(reviewed, tmp_path):
    with pytest.raises(GeocottonError, match="no square marked done"):
        geocotton.train_detector(reviewed.folder, tmp_path / "mine")
    mark_done(reviewed, 15)
    training, validation = read_labelled([reviewed.folder, reviewed.folder], INFO, None, False).for_training(
        0
    )
    assert len(training) + len(validation) == 30
    assert not {s.group for s in training} & {s.group for s in validation}

    flagged_before = (reviewed.detections["condition"] == RED_VARIETY.condition).sum()
    assert flagged_before > 60
    scores = geocotton.train_detector(reviewed.folder, tmp_path / "mine", epochs=10, batch=4)
    assert scores["new"]["map50"] > 0.8
    assert all(
        (tmp_path / "mine" / name).stat().st_size
        for name in ("curves.png", "predictions.png", "mine.safetensors")
    )
    result = geocotton.run(tmp_path / "f.tif", reviewed.folder, model=tmp_path / "mine/mine.fp32.onnx")
    assert result.hotspots["condition"].tolist()[:1] == ["root_rot"]
    west = (
        result.detections.centroid.x
        < result.cells.total_bounds[0] + RED_VARIETY.x_m + RED_VARIETY.radius_m - 1
    )
    assert west.sum() < 0.1 * flagged_before
    assert (~west).sum() > 40
    assert not read_detector(tmp_path / "mine/mine.fp32.onnx").info.guesses


def test_bad_qgis_labels_name_their_cause(reviewed, tmp_path):
    mark_done(reviewed, 16)
    add_rows(reviewed.folder, "label_areas", area(0, 0, 4, 4), done=[True])
    with pytest.raises(GeocottonError, match="outside the mosaic"):
        geocotton.train_detector(reviewed.folder, tmp_path / "mine")
    labels = pyogrio.read_dataframe(reviewed.package.path, "labels")
    labels.assign(condition=None).to_file(reviewed.package.path, layer="labels")
    with pytest.raises(GeocottonError, match=r"feature \d+ has no condition"):
        geocotton.train_detector(reviewed.folder, tmp_path / "mine")
    with closing(sqlite3.connect(reviewed.package.path)) as sql, sql:
        for table in ("gpkg_geometry_columns", "gpkg_contents"):
            sql.execute(f"UPDATE {table} SET srs_id = -1 WHERE table_name = 'labels'")
    with pytest.raises(GeocottonError, match="no coordinate system"):
        geocotton.train_detector(reviewed.folder, tmp_path / "mine")


def test_export_writes_every_form_and_refuses_a_lossy_one(yolo, tmp_path, monkeypatch):
    monkeypatch.setattr(detector_export, "MAX_LOSS", 0.04)  # among so few plants, one is over a point
    scores = geocotton.export("cottonet-n", yolo, tmp_path / "out", resolution=1, tensorrt=True)
    assert list(scores) == ["torch", "fp32", "fp16", "int8", "tensorrt"]
    assert min(scores.values()) > 0.9
    symmetric = onnx.load(tmp_path / "out/cottonet-n.tensorrt.onnx").graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in symmetric.initializer}
    zero_points = [
        constants[node.input[2]] for node in symmetric.node if node.op_type.endswith("uantizeLinear")
    ]
    assert len(zero_points) > 40
    assert all(point.dtype == np.int8 and not point.any() for point in zero_points)

    # Calibrated on pictures a thousand times too bright, INT8 is blind.
    monkeypatch.setattr(
        detector_export, "_calibration_tiles", lambda _: [np.full((1, 3, 512, 512), 1000, np.float32)]
    )
    with pytest.raises(GeocottonError, match="Not written: int8"):
        geocotton.export("cottonet-n", yolo, tmp_path / "out", resolution=1)
    assert not (tmp_path / "out/cottonet-n.int8.onnx").exists()


@pytest.mark.parametrize("name", ["cottonet-n", "cottonet-s"])
def test_the_bundled_detectors_work_and_state_their_limits(name):
    detector = read_detector(name)
    assert detector.info.classes == AERIAL_CONDITIONS
    assert "not been validated on real cotton" in detector.info.caveat
    assert json.loads(detector.model.metadata["det_type"]) == "YOLO_v9"
    samples = [from_field(simulate_field(random_spec(2_000_000 + seed))) for seed in range(10)]
    scores = detector_export.Candidate.of_file(detector).score(samples)
    assert scores.map50 > 0.7
    assert scores.sick_flagged > 0.65
    assert scores.healthy_left_alone > 0.85


def test_a_closed_hedgerow_keeps_its_count_and_its_health_in_other_views():
    model = detector_export.Candidate.of_file(read_detector("cottonet-n"))
    image = simulate_field(FieldSpec(9.6, 9.6, hedge=True, missing_share=0, seed=2), soil="red").image
    views = [
        image,
        cv2.warpAffine(image, cv2.getRotationMatrix2D((480, 480), 45, 1), (960, 960)),
        cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_COLOR),
        cv2.convertScaleAbs(image * np.float32([1.1, 1, 0.9])),
        cv2.GaussianBlur(image, (0, 0), 1),
    ]
    counts = []
    for view in views:
        boxes, scores = detect_in_picture(view, model.run, model.info, model.tile_px)
        inner = np.hypot(*((boxes[:, :2] + boxes[:, 2:]) / 2 - 480).T) < 450
        counts.append(inner.sum())
        assert (diagnose(scores[inner], model.info)[0] == "healthy").mean() >= 0.95
    assert np.divide(counts[1:], counts[0]) == pytest.approx([1, 1, 1, 1], abs=0.1)


def test_a_batch_of_twins_has_the_shape_that_a_gpu_records():
    picture = from_field(simulate_field(FieldSpec(2, 2)))
    feed = Feed([Source([picture])], batch=12, crop_px=64, large_share=1, twins=True)
    assert len(feed.pictures(np.random.default_rng(0), done=1)) == feed.shape(large=True)[0] == 2


@pytest.mark.parametrize(("fixed_norms", "batches_counted"), [(False, 10), (True, 7)])
def test_late_steps_can_leave_the_norms_as_they_are(fixed_norms, batches_counted, tmp_path):
    picture = from_field(simulate_field(FieldSpec(2, 2)))
    network, info = load_weights(locate("cottonet-n", ".safetensors"))
    norm = next(layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d))
    seen = []
    norm.register_forward_hook(lambda layer, *_: seen.append(layer.training))
    feed = Feed([Source([picture])], batch=2, crop_px=64, fixed_norms=fixed_norms)
    fit_detector(network, info, feed, loop.Schedule(10), tmp_path / "checkpoint.pt", torch.device("cpu"))
    assert seen == [True] * batches_counted + [False] * (10 - batches_counted)


def test_int8_files_take_the_pictures_own_bytes():
    graph = onnx.load_from_string(read_detector("cottonet-n").model.content).graph
    (first,) = (node for node in graph.node if node.op_type == "QuantizeLinear" and node.input[0] == "images")
    (scale,) = (tensor for tensor in graph.initializer if tensor.name == first.input[1])
    assert onnx.numpy_helper.to_array(scale) == np.float32(1 / 255)


def test_weight_files_cannot_run_code(yolo, tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save(Payload(), tmp_path / "evil.safetensors")
    with pytest.raises(GeocottonError, match="not the right kind of weight file"):
        geocotton.train_detector(yolo, tmp_path / "m", start=tmp_path / "evil.safetensors")
    torch.save(Payload(), tmp_path / "evil.pt")
    with pytest.raises(GeocottonError, match="checkpoint"):
        loop.fit(torch.nn.Linear(1, 1), None, loop.Schedule(1), tmp_path / "evil.pt", "", torch.device("cpu"))
    assert not (tmp_path / "ran").exists()
