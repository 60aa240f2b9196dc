"""Running a model on an NVIDIA GPU, with ONNX Runtime's CUDA or TensorRT provider."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from geocotton.errors import GeocottonError
from geocotton.inference.model_file import ModelFile
from geocotton.inference.nvidia import driver_too_old, gpu_names, missing_library, tensorrt_version
from geocotton.inference.precision import to_float16
from geocotton.inference.quiet import import_quietly

PROVIDERS = {"cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}
BATCH = 16
_OUT_OF_MEMORY = ("out of memory", "failed to allocate", "alloc_failed")
_FIX = "Run `geocotton doctor`, or use --device cpu."


def _is_symmetric(content: bytes) -> bool:
    """Whether a model is in float, or in the one kind of INT8 that TensorRT takes: signed, about zero."""
    import onnx

    graph = onnx.load_from_string(content).graph
    names = {name for node in graph.node if node.op_type.endswith("uantizeLinear") for name in node.input[2:]}
    zero_points = [onnx.numpy_helper.to_array(own) for own in graph.initializer if own.name in names]
    return not any(point.dtype == np.uint8 or point.any() for point in zero_points)


def engine_folder(model: ModelFile, batch: int, gpu: str, versions: Sequence[object]) -> Path:
    """Where a TensorRT engine is kept. ONNX Runtime's own key ignores the weights and the shape."""
    key = repr((model.sha256, model.part, batch, model.inputs, "fp16", gpu, *versions))
    return user_cache_path("geocotton") / "tensorrt" / hashlib.sha256(key.encode()).hexdigest()[:32]


class GpuRuntime:
    """One session on one GPU. Callers take turns, and read their next tiles while they wait."""

    def __init__(
        self, model: ModelFile, device: str, gpu: int = 0, pictures: bool = True, batch: int = BATCH
    ) -> None:
        try:
            self._ort = import_quietly("onnxruntime")
        except ImportError as error:
            raise GeocottonError(
                f'Device {device} needs onnxruntime-gpu. Install it with `pip install ".[gpu]"`, or '
                "use --device cpu."
            ) from error
        if PROVIDERS[device] not in self._ort.get_available_providers():
            raise GeocottonError(f"The installed ONNX Runtime has no {device} support. {_FIX}")
        if not gpu_names():
            raise GeocottonError(
                f"Device {device} was asked for, but no NVIDIA GPU or driver was found. {_FIX}"
            )
        # Asked first, since ONNX Runtime 1.22 ends the process if its libraries cannot use the driver.
        if problem := driver_too_old(self._ort):
            raise GeocottonError(problem)
        if device == "tensorrt" and not _is_symmetric(model.content):
            raise GeocottonError(
                f"TensorRT does not take {model.path.name}, whose INT8 is made for CPUs. Give the model's "
                ".fp32.onnx file or the one from `geocotton export --tensorrt`, or use --device cuda."
            )
        self.device = device
        self._model, self._gpu, self._pictures = model, gpu, pictures
        self._batch = batch if model.inputs[0][0] == -1 else 1
        self._session: Any = None
        self._turn = threading.Lock()

    def run(self, inputs: Sequence[np.ndarray]) -> Iterator[list[np.ndarray]]:
        """The outputs for each input, as ``CpuRuntime.run`` gives them."""
        start = 0
        while start < len(inputs):
            batch = np.stack(inputs[start : start + self._batch])
            if self._pictures:
                batch = np.divide(batch.transpose(0, 3, 1, 2), 255, dtype=np.float32, order="C")
            with self._turn:
                outputs = self._infer(batch)
            start += len(outputs[0])
            yield from (list(row) for row in zip(*outputs, strict=True))

    def _infer(self, batch: np.ndarray) -> list[np.ndarray]:
        """Outputs for as much of ``batch`` as fits in the GPU's memory."""
        while True:
            batch = batch[: self._batch]
            try:
                self._session = self._session or self._open()
                return [output[: len(batch)] for output in self._bound(self._session, batch)]
            except GeocottonError:
                raise
            except Exception as error:  # ONNX Runtime's errors share no narrower base.
                if self._batch == 1 or not any(sign in str(error).lower() for sign in _OUT_OF_MEMORY):
                    raise self._failure(f"{self.device} cannot run {self._model.path}: {error}.") from error
                self._batch, self._session = self._batch // 2, None

    def _failure(self, what: str) -> GeocottonError:
        return GeocottonError(f"{what} {missing_library(self._ort, self.device) or _FIX}")

    def _bound(self, session: Any, batch: np.ndarray) -> list[np.ndarray]:
        # Always the same shape: another would make TensorRT build another engine.
        padded = np.pad(batch, [(0, self._batch - len(batch))] + [(0, 0)] * (batch.ndim - 1))
        binding = session.io_binding()
        binding.bind_cpu_input(session.get_inputs()[0].name, padded)
        for output in session.get_outputs():
            binding.bind_output(output.name)
        session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()

    def _content(self) -> bytes:
        if self._model.part is None:
            return self._model.content
        import onnx

        start, outputs = self._model.part
        whole = onnx.load_from_string(self._model.content)
        whole.graph.value_info.extend(whole.graph.output)  # where onnx 1.17 looks for a part's input
        return onnx.utils.Extractor(whole).extract_model([start], list(outputs)).SerializeToString()

    def _open(self) -> Any:
        if hasattr(self._ort, "preload_dlls"):
            self._ort.preload_dlls()
        cuda = (PROVIDERS["cuda"], {"device_id": self._gpu})
        if self.device == "cuda":
            return self._strict(to_float16(self._content()), [cuda])
        versions = (self._ort.__version__, tensorrt_version(self._ort))
        folder = engine_folder(self._model, self._batch, gpu_names()[self._gpu], versions)
        folder.mkdir(parents=True, exist_ok=True)
        options = {
            "device_id": self._gpu,
            "trt_fp16_enable": True,
            "trt_int8_enable": b"QuantizeLinear" in self._model.content,
            "trt_engine_cache_enable": True,
            "trt_engine_cache_path": str(folder),
        }
        with FileLock(folder / "build.lock"):
            session = self._strict(self._content(), [(PROVIDERS["tensorrt"], options), cuda])
            # The engine is built by the first inference.
            self._bound(session, np.zeros((1, *self._model.inputs[0][1:]), np.float32))
        return session

    def _strict(self, content: bytes, providers: list[tuple[str, dict]]) -> Any:
        """ONNX Runtime falls back to the CPU without an error when a library is missing."""
        session = self._ort.InferenceSession(content, providers=providers, enable_fallback=False)
        if session.get_providers()[0] != providers[0][0]:
            raise self._failure(f"The libraries of device {self.device} did not load.")
        session.disable_fallback()
        return session
