"""Provider choice with the real onnxruntime-gpu package, on a machine without a GPU."""

import logging
from dataclasses import replace

import numpy as np
import pytest

import geocotton
from geocotton import GeocottonError
from geocotton.inference import gpu, runtime
from geocotton.inference.classifier import read_classifier
from geocotton.inference.detector import check_output, known_tile
from geocotton.inference.model_file import read_detector
from geocotton.inference.quiet import import_quietly

ort = import_quietly("onnxruntime")
pytestmark = pytest.mark.skipif(
    bool(gpu.gpu_names()) or "CUDAExecutionProvider" not in ort.get_available_providers(),
    reason="needs onnxruntime-gpu, and no GPU",
)


@pytest.fixture
def driver(monkeypatch, tmp_path):
    """A driver that reports a GPU, which the libraries then cannot use."""
    for module in (gpu, runtime):
        monkeypatch.setattr(module, "gpu_names", lambda: ("Test GPU",))
    monkeypatch.setattr(gpu, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(runtime, "_loaded", type(runtime._loaded)())


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_missing_gpu_is_an_error(device, mosaic, model, tmp_path):
    with pytest.raises(GeocottonError, match=f"no NVIDIA GPU|no {device} support"):
        geocotton.detect(mosaic, tmp_path / "out", model=model, device=device)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_libraries_that_do_not_load_never_mean_a_silent_cpu_run(device, driver, mosaic, tmp_path):
    with pytest.raises(GeocottonError, match="geocotton doctor"):
        geocotton.detect(mosaic, tmp_path / "out", device=device)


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
