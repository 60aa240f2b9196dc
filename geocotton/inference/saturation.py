"""Whether a model's integer sums would overflow on this CPU.

Without VNNI instructions, x86 adds each pair of 8-bit products in 16 bits, and silently clips the sum.
Seven-bit weights cannot reach that limit.
"""

from functools import cache
from typing import Any

import numpy as np

from geocotton.inference.quiet import import_quietly

_SUMMING = {"Convolution", "ConvolutionBackpropData", "MatMul"}
"""Depthwise convolutions do not clip, and those of cottonet-s use all eight bits."""
_RESCALING = {"Convert", "Subtract", "Multiply", "Reshape", "Transpose"}
_LARGEST_SAFE_WEIGHT = 64


def would_saturate(graph: Any) -> bool:
    """``graph`` is an OpenVINO model."""
    return any(map(_sums_whole_bytes, graph.get_ops())) and _cpu_saturates()


def _sums_whole_bytes(layer: Any) -> bool:
    if layer.get_type_name() not in _SUMMING:
        return False
    features, weights = (_before_rescaling(port.get_node()) for port in layer.input_values()[:2])
    if features.get_type_name() != "FakeQuantize":
        return False
    if weights.get_type_name() == "Constant" and weights.get_element_type().is_integral():
        return bool(np.abs(weights.data.astype(np.int32)).max() > _LARGEST_SAFE_WEIGHT)
    return bool(weights.get_type_name() == "FakeQuantize")


def _before_rescaling(node: Any) -> Any:
    while node.get_type_name() in _RESCALING:
        node = node.input_value(0).get_node()
    return node


@cache
def _cpu_saturates() -> bool:
    """Tried with the largest products, as OpenVINO does not say which instructions it will use."""
    ov = import_quietly("openvino")
    ops, channels = ov.opset13, 16
    brightest = np.full((1, channels, 8, 8), 255, np.float32)
    entry, low, high = ops.parameter(brightest.shape, np.float32), np.float32(0), np.float32(255)
    features = ops.fake_quantize(entry, low, high, low, high, 256)
    integers = ops.constant(np.full((channels, channels, 1, 1), 127, np.int8))
    weights = ops.multiply(ops.convert(integers, np.float32), np.float32(1 / 127))
    sums = ops.convolution(features, weights, [1, 1], [0, 0], [0, 0], [1, 1])
    options = {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
    probe = ov.Core().compile_model(ov.Model([sums], [entry]), "CPU", options)
    return not np.allclose(probe(brightest)[0], 255 * channels, rtol=0.01)
