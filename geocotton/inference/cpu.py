"""Running a model on the CPU with OpenVINO."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from geocotton.inference.model_file import ModelFile
from geocotton.inference.quiet import import_quietly
from geocotton.inference.saturation import would_saturate

_OPTIONS = {
    "NUM_STREAMS": 1,
    "INFERENCE_NUM_THREADS": 1,
    "ENABLE_CPU_PINNING": False,
    # The default is bfloat16 where the CPU has it, which moves boxes by whole pixels.
    "INFERENCE_PRECISION_HINT": "f32",
}
_IN_FLOAT = {"LP_TRANSFORMS_MODE": "NO"}
"""Rounds as the file says, but adds up in float32."""
_first_use = threading.Lock()


class CpuRuntime:
    """A model that any number of threads can use at once, each on one core with its own compiled copy.

    No inference is split between cores, so results do not depend on the number of threads. OpenVINO's
    own streams would share one copy, but gave wrong INT8 results now and then in version 2026.5.
    """

    def __init__(self, model: ModelFile, pictures: bool = True) -> None:
        ov = import_quietly("openvino")
        self._core = ov.Core()
        graph = self._core.read_model(model.content)
        with _first_use:  # the check may run an inference
            self._options = _OPTIONS | _IN_FLOAT if would_saturate(graph) else _OPTIONS
        if model.part:
            graph = _part(ov, graph, *model.part)
        graph.reshape([1, *model.inputs[0][1:]])
        if pictures:
            front = ov.preprocess.PrePostProcessor(graph)
            front.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
            front.input().model().set_layout(ov.Layout("NCHW"))
            steps = front.input().preprocess().convert_layout(ov.Layout("NCHW"))
            steps.convert_element_type(ov.Type.f32).scale(255.0)
            graph = front.build()
        self._graph = graph
        self._idle: list[Any] = []
        self._taking = threading.Lock()

    def run(self, inputs: Sequence[np.ndarray]) -> Iterator[list[np.ndarray]]:
        """The outputs for each input, without a batch axis. A picture is RGB uint8 ``[S, S, 3]``."""
        with self._taking:
            request, graph = (self._idle.pop(), None) if self._idle else (None, self._graph.clone())
        request = request or self._compile(graph)
        try:
            for item in inputs:
                yield _infer(request, item)
        finally:
            self._idle.append(request)

    def _compile(self, graph: Any) -> Any:
        request = self._core.compile_model(graph, "CPU", self._options).create_infer_request()
        # OpenVINO's bindings set themselves up on first use, and deadlock if two threads get there at once.
        with _first_use:
            _infer(request, np.zeros(1))
        return request


def _infer(request: Any, item: np.ndarray) -> list[np.ndarray]:
    request.get_input_tensor().data[0] = item
    return [output[0] for output in request.infer().to_tuple()]


def _part(ov: Any, graph: Any, start: str, outputs: Sequence[str]) -> Any:
    """The piece of ``graph`` from its input or output ``start`` to ``outputs``."""
    entry = graph.get_parameters()[0]
    if start not in graph.input().get_names():
        port = graph.output(start).get_node().input_value(0)
        entry = ov.opset13.parameter(port.get_partial_shape(), ov.Type.f32)
        for reader in port.get_target_inputs():
            reader.replace_source_output(entry.output(0))
    return ov.Model([graph.output(name).get_node().input_value(0) for name in outputs], [entry])
