"""Provider choice with the real onnxruntime-gpu package, on a machine without a GPU."""

import logging
import platform
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

import geocotton
from geocotton import GeocottonError
from geocotton.compute import Compute
from geocotton.inference import gpu, nvidia, runtime
from geocotton.inference.classifier import read_classifier
from geocotton.inference.detector import check_output, known_tile
from geocotton.inference.model_file import locate, read_detector, read_model
from geocotton.inference.quiet import import_quietly

ort = import_quietly("onnxruntime")
pytestmark = pytest.mark.skipif(
    bool(gpu.gpu_names()) or "CUDAExecutionProvider" not in ort.get_available_providers(),
    reason="needs onnxruntime-gpu, and no GPU",
)

opens_cuda = pytest.mark.skipif(
    ort.__version__.startswith("1.22."), reason="it crashes on the made-up driver, which is no driver at all"
)


@pytest.fixture
def driver(monkeypatch, tmp_path):
    """A driver that reports a GPU, which the libraries then cannot use."""
    for module in (gpu, runtime, sys.modules[geocotton.doctor.__module__]):
        monkeypatch.setattr(module, "gpu_names", lambda: ("Test GPU",))
    monkeypatch.setattr(gpu, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(runtime, "_loaded", type(runtime._loaded)())


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_missing_gpu_is_an_error(device, mosaic, model, tmp_path):
    with pytest.raises(GeocottonError, match=f"no NVIDIA GPU|no {device} support"):
        geocotton.detect(mosaic, tmp_path / "out", model=model, device=device)
    assert not (tmp_path / "out").exists()


@opens_cuda
@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_libraries_that_do_not_load_never_mean_a_silent_cpu_run(device, driver, mosaic, tmp_path):
    with pytest.raises(GeocottonError, match=r"geocotton doctor|ONNX Runtime \S+ needs"):
        geocotton.detect(mosaic, tmp_path / "out", device=device)


def test_a_run_and_doctor_try_a_gpu_with_the_float_file(driver, mosaic, tmp_path, monkeypatch):
    tried = []

    def record(self):
        tried.append(self._model.path.name)
        raise GeocottonError("That is far enough.")

    monkeypatch.setattr(gpu.GpuRuntime, "_open", record)
    runtime.choose_device("auto", read_detector("cottonet-n").model, Compute())
    with pytest.raises(GeocottonError, match="far enough"):
        geocotton.detect(mosaic, tmp_path, device="tensorrt")
    with pytest.raises(GeocottonError, match="far enough"):
        geocotton.evaluate("cottonet-n", tmp_path, device="tensorrt")
    with pytest.raises(GeocottonError, match="far enough"):
        sys.modules[geocotton.doctor.__module__]._speed("cottonet-n", "tensorrt")
    assert tried == ["cottonet-n.fp32.onnx"] * 4


def test_tensorrt_names_an_int8_file_that_is_made_for_cpus(driver):
    with pytest.raises(GeocottonError, match=r"does not take cottonet-n\.int8\.onnx"):
        gpu.GpuRuntime(read_model(locate("cottonet-n")), "tensorrt")


@pytest.mark.parametrize(("machine", "form"), [("x86_64", "int8"), ("aarch64", "fp32"), ("ARM64", "fp32")])
def test_arm_runs_the_float_file(machine, form, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    assert read_detector("cottonet-n").model.path.name == f"cottonet-n.{form}.onnx"


def test_the_versions_needed_are_read_from_the_installed_build():
    needed = nvidia.needed_by(ort)
    assert needed["CUDA"] == int(ort.cuda_version.split(".")[0])
    assert needed["TensorRT"] >= 10


@pytest.mark.parametrize(
    ("driver_cuda", "change", "subject", "message"),
    [
        (12, {}, "cuda", "needs CUDA 13, but the NVIDIA driver runs only CUDA 12"),
        (13, {"CUDA": 12}, "cuda", "needs CUDA 13, but CUDA 12 is installed"),
        (13, {"cuDNN": None}, "cuda", "needs cuDNN 9, but none was found"),
        (13, {"TensorRT": 11}, "tensorrt", "needs TensorRT 10, but TensorRT 11 is installed"),
    ],
)
def test_doctor_names_a_mismatch(driver_cuda, change, subject, message, driver, model, monkeypatch):
    needed = {"CUDA": 13, "cuDNN": 9, "TensorRT": 10}
    monkeypatch.setattr(nvidia, "needed_by", lambda _: needed)
    monkeypatch.setattr(nvidia, "driver_cuda", lambda: driver_cuda)
    monkeypatch.setattr(nvidia, "_library", lambda name, major: (needed | change)[name] == major)
    monkeypatch.setattr(gpu, "tensorrt_version", lambda _: 0)
    monkeypatch.setattr(ort, "InferenceSession", Mock(side_effect=RuntimeError("a library did not load")))
    (finding,) = (own for own in geocotton.doctor(model=model) if own.subject == subject)
    assert not finding.ok
    assert message in finding.text


def test_a_driver_that_is_too_old_is_refused_before_cuda_starts(driver, monkeypatch):
    monkeypatch.setattr(nvidia, "driver_cuda", lambda: 11)
    with pytest.raises(GeocottonError, match="driver runs only CUDA 11"):
        gpu.GpuRuntime(read_detector("cottonet-n", for_gpu=True).model, "cuda")


def test_threads_are_dealt_out_over_the_gpus(monkeypatch, tmp_path):
    monkeypatch.setattr(runtime, "gpu_names", lambda: ("A", "B"))
    monkeypatch.setattr(runtime, "user_cache_path", lambda _: tmp_path)
    taken = []
    for _ in range(2):
        with ThreadPoolExecutor(1) as thread:
            taken.append({thread.submit(runtime._own_gpu).result() for _ in range(2)})
    assert taken in ([{0}, {1}], [{1}, {0}])


@opens_cuda
def test_auto_says_what_it_chose_and_why(driver, mosaic, model, tmp_path, caplog):
    caplog.set_level(logging.INFO, "geocotton")
    assert geocotton.detect(mosaic, tmp_path / "out", model=model).run["device"] == "cpu"
    assert "Device: cpu (" in caplog.text


@pytest.fixture
def on_cpu_provider(driver, monkeypatch):
    """Everything of the GPU path but the GPU: half precision, binding, batches and padding."""
    monkeypatch.setitem(gpu.PROVIDERS, "cuda", "CPUExecutionProvider")


def test_the_half_precision_path_agrees_with_the_cpu(on_cpu_provider):
    detector = read_detector("cottonet-n", for_gpu=True)
    assert detector.model.path.name == "cottonet-n.fp32.onnx"
    tile = known_tile(detector)
    expected = next(runtime.load(detector.model, "cpu").run([tile]))[0]
    outputs = [
        output for (output,) in gpu.GpuRuntime(detector.model, "cuda", batch=2).run([tile, 0 * tile, tile])
    ]
    assert expected[4:].max() > 0.3
    check_output(outputs[2], expected, "gpu")
    with pytest.raises(GeocottonError, match="wrong results"):
        check_output(outputs[1], expected, "gpu")


def test_a_classifier_stage_can_be_cut_out_for_the_gpu(on_cpu_provider):
    stage = read_classifier("default").stages[2]
    features = np.random.default_rng(0).normal(size=stage.inputs[0][1:]).astype(np.float32)
    found, expected = (
        next(own.run([features]))[0].mean((1, 2))
        for own in (gpu.GpuRuntime(stage, "cuda", pictures=False), runtime.load(stage, "cpu", False))
    )
    assert found == pytest.approx(expected, abs=0.3)


def test_the_batch_shrinks_until_it_fits(on_cpu_provider, monkeypatch):
    sizes, real = [], gpu.GpuRuntime._bound

    def small_memory(self, session, batch):
        sizes.append(self._batch)
        if self._batch > 2:
            raise RuntimeError("CUDA failure 2: out of memory")
        return real(self, session, batch)

    monkeypatch.setattr(gpu.GpuRuntime, "_bound", small_memory)
    detector = read_detector("cottonet-n", for_gpu=True)
    assert len(list(gpu.GpuRuntime(detector.model, "cuda", batch=8).run([known_tile(detector)] * 3))) == 3
    assert sizes == [8, 4, 2, 2]


def test_engines_are_never_shared_between_different_jobs():
    model = read_detector("cottonet-n").model
    jobs = [
        (model, 8, "A", [1]),
        (replace(model, sha256="x"), 8, "A", [1]),
        (model, 4, "A", [1]),
        (model, 8, "B", [1]),
        (model, 8, "A", [2]),
    ]
    assert len({gpu.engine_folder(*job) for job in jobs * 2}) == 5
