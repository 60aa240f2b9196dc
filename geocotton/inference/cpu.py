"""Running a model on the CPU with OpenVINO."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from geocotton.inference.model_file import ModelFile
from geocotton.inference.quiet import import_quietly


class CpuRuntime:
    """One compiled model that ``threads`` callers can use at once, each on one core.

    No inference is ever split between cores, so results do not depend on the number of threads.
    """

    device = "cpu"

    def __init__(self, model: ModelFile, threads: int = 1, pictures: bool = True) -> None:
        ov = import_quietly("openvino")
        core = ov.Core()
        graph = core.read_model(model.content)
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
        options = {
            "NUM_STREAMS": threads,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
            # The default is bfloat16 where the CPU has it, which moves boxes by whole pixels.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        self._compiled = core.compile_model(graph, "CPU", options)
        self._local = threading.local()

    def run(self, inputs: Sequence[np.ndarray]) -> Iterator[list[np.ndarray]]:
        """The outputs for each input, without a batch axis. They are valid until the next is asked for.

        A picture is RGB uint8 ``[S, S, 3]``.
        """
        if not hasattr(self._local, "request"):
            self._local.request = self._compiled.create_infer_request()
        request: Any = self._local.request
        for item in inputs:
            request.get_input_tensor().data[0] = item
            request.infer(share_outputs=True)
            yield [tensor.data[0] for tensor in request.output_tensors]


def _part(ov: Any, graph: Any, start: str, outputs: Sequence[str]) -> Any:
    """The piece of ``graph`` from its input or output ``start`` to ``outputs``."""
    entry = graph.get_parameters()[0]
    if start not in graph.input().get_names():
        port = graph.output(start).get_node().input_value(0)
        entry = ov.opset13.parameter(port.get_partial_shape(), ov.Type.f32)
        for reader in port.get_target_inputs():
            reader.replace_source_output(entry.output(0))
    return ov.Model([graph.output(name).get_node().input_value(0) for name in outputs], [entry])
