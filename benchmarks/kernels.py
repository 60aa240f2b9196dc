"""The networks alone, on one thread."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from geocotton.inference.classifier import classify_pictures, prepare, read_classifier
from geocotton.inference.cpu import CpuRuntime
from geocotton.inference.model_file import locate, read_model
from geocotton.inference.quiet import import_quietly
from geocotton.photos import find_photos, load_rgb


def milliseconds(work: Callable[[], object], items: int = 1, repeats: int = 15) -> float:
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times[1:])) / items


def in_openvino(path: Path, repeats: int = 40) -> float:
    runtime, tile = CpuRuntime(read_model(path)), np.full((512, 512, 3), 100, np.uint8)
    return milliseconds(lambda: list(runtime.run([tile])), repeats=repeats)


def in_onnxruntime(content: bytes, side_px: int) -> float:
    ort = import_quietly("onnxruntime")
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    return milliseconds(
        lambda: session.run(None, {"images": np.zeros((1, 3, side_px, side_px), np.float32)}), repeats=8
    )


def detector_against_yolo(yolo: Path, patches: list[np.ndarray], work: Path) -> None:
    from geocotton.training.onnx_export import to_int8

    tiles = [(patch[None, :512, :512].transpose(0, 3, 1, 2) / 255).astype(np.float32) for patch in patches]
    (work / "yolov8n.int8.onnx").write_bytes(to_int8(yolo.read_bytes(), tiles))
    ours, theirs = in_openvino(locate("cottonet-n")), in_openvino(work / "yolov8n.int8.onnx")
    print(
        f"| cottonet-n {ours:.1f} ms a tile; YOLOv8n, both OpenVINO INT8 | {theirs:.1f} ms | | "
        f"{theirs / ours:.2f}x | |"
    )


def compare_precisions(int8: Path, full: Path) -> None:
    times = in_openvino(int8, 8), in_openvino(full, 8), in_onnxruntime(full.read_bytes(), 512)
    for label, own in zip(("OpenVINO INT8", "OpenVINO float", "ONNX Runtime float"), times, strict=True):
        print(f"| one tile, {label} | {own:.0f} ms | | {own / times[0]:.2f}x | |")


def classifier_against_mobilevit(data: Path, work: Path) -> None:
    """With the paper's ablation: exits alone (float), INT8 alone, and both."""
    import timm
    import torch

    from geocotton.networks.rfcottnet import load_classifier
    from geocotton.training.classifier_export import write_classifier
    from geocotton.training.onnx_export import to_onnx

    full = work / "rf-cott-net-m.float.leaf.onnx"
    write_classifier(full, *load_classifier(locate("rf-cott-net-m", ".safetensors")))
    photos = [load_rgb(path) for path in find_photos(data / "leaves/val")[::5]]
    for name in ("rf-cott-net-m", full, "rf-cott-net"):
        classifier = read_classifier(name)
        side = classifier.info.input_px
        plain = to_onnx(timm.create_model("mobilevitv2_100", num_classes=9), torch.zeros(1, 3, side, side))
        baseline = in_onnxruntime(plain.SerializeToString(), side)
        pictures = [prepare(photo, side) for photo in photos]
        never = replace(classifier, info=classifier.info.model_copy(update={"exit_thresholds": (2, 2)}))
        for label, model in (("with exits", classifier), ("without exits", never)):
            ours = milliseconds(partial(classify_pictures, model, pictures), len(pictures), 2)
            job = f"{Path(name).name} {label}, {side} px, {ours:.2f} ms; MobileViTv2"
            print(f"| {job} | {baseline:.1f} ms | | {baseline / ours:.2f}x | |")
