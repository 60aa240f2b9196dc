"""Torch modules to ONNX, in float32, float16 and INT8."""

import contextlib
import io
import logging
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from geocotton.inference.precision import delicate_nodes
from geocotton.inference.quiet import import_quietly


def to_onnx(module: nn.Module, example: Tensor, outputs: Sequence[str] = ("output",)) -> onnx.ModelProto:
    """Trace ``module`` with one input, ``images``, whose batch size is free."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The tracer warns that picture sizes become constants, which is what a detector file wants.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            (example,),
            file,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=list(outputs),
            dynamic_axes={name: {0: "batch"} for name in ("images", *outputs)},
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def with_metadata(model: onnx.ModelProto, metadata: Mapping[str, str]) -> bytes:
    onnx.helper.set_model_props(model, dict(metadata))
    return model.SerializeToString()


def to_int8(content: bytes, inputs: Sequence[np.ndarray], tensorrt: bool = False) -> bytes:
    """Per-channel INT8, calibrated on ``inputs``: for CPUs, or signed and symmetric for TensorRT."""
    import_quietly("onnxruntime")
    nncf = import_quietly("nncf")
    nncf.set_log_level(logging.ERROR)
    rounding = nncf.AdvancedQuantizationParameters(
        # Seven-bit weights for CPUs: with eight, sums saturate on laptops that lack VNNI instructions.
        overflow_fix=nncf.OverflowFix.DISABLE if tensorrt else nncf.OverflowFix.ENABLE,
        # It would correct for the unsigned rounding that _make_signed replaces.
        disable_bias_correction=tensorrt,
    )
    model = onnx.load_from_string(content)
    keep_float = delicate_nodes(model)
    if tensorrt:  # signed numbers are half as fine, so round only what convolutions read
        keep_float += [node.name for node in model.graph.node if node.op_type != "Conv"]
    with contextlib.redirect_stdout(io.StringIO()):  # its own progress bars
        quantised = nncf.quantize(
            model,
            nncf.Dataset([{"images": batch} for batch in inputs]),
            subset_size=len(inputs),
            preset=nncf.QuantizationPreset.PERFORMANCE if tensorrt else nncf.QuantizationPreset.MIXED,
            ignored_scope=nncf.IgnoredScope(names=keep_float, validate=False),
            advanced_parameters=rounding,
        )
    _keep_input_bytes(quantised.graph)
    if tensorrt:
        _make_signed(quantised.graph)
    _shrink(quantised.graph)
    return with_metadata(quantised, {entry.key: entry.value for entry in model.metadata_props})


def _keep_input_bytes(graph: onnx.GraphProto) -> None:
    """Round the picture to the bytes that it came as, and not to the range that calibration happened to see.

    That loses nothing, and spares OpenVINO three passes over the picture, a fifth of a tile's time.
    """
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "QuantizeLinear" and node.input[0] == graph.input[0].name:
            scale, zero = (constants[name] for name in node.input[1:])
            scale.CopyFrom(numpy_helper.from_array(np.full(scale.dims, 1 / 255, np.float32), scale.name))
            zero.CopyFrom(numpy_helper.from_array(np.zeros(zero.dims, np.uint8), zero.name))


def _make_signed(graph: onnx.GraphProto) -> None:
    """TensorRT takes only int8, and NNCF gives uint8 to what is never negative. The range stays the same."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type not in ("QuantizeLinear", "DequantizeLinear"):
            continue
        scale, zero = (constants[name] for name in node.input[1:])
        if zero.data_type == onnx.TensorProto.UINT8:
            wider = np.asarray(numpy_helper.to_array(scale) * 255 / 127, np.float32)
            scale.CopyFrom(numpy_helper.from_array(wider, scale.name))
            zero.CopyFrom(numpy_helper.from_array(np.zeros(zero.dims, np.int8), zero.name))


def _shrink(graph: onnx.GraphProto) -> None:
    """Store as INT8 the large weights that still compute in float, and drop long names.

    NNCF always skips squeeze-excite layers, which hold a fifth of EfficientNetV2-S.
    """
    kernels = {node.input[1] for node in graph.node if node.op_type == "Conv"}
    for tensor in [t for t in graph.initializer if t.name in kernels and np.prod(t.dims) > 4096]:
        name, weights = tensor.name, numpy_helper.to_array(tensor)
        scale = np.abs(weights).max(axis=(1, 2, 3)).clip(1e-8) / 127
        integers = np.round(weights / scale[:, None, None, None]).astype(np.int8)
        tensor.CopyFrom(numpy_helper.from_array(integers, f"{name}.int8"))
        graph.initializer.append(numpy_helper.from_array(scale, f"{name}.scale"))
        graph.node.insert(
            0, onnx.helper.make_node("DequantizeLinear", [tensor.name, f"{name}.scale"], [name], axis=0)
        )
    short = {"": "", **{port.name: port.name for port in (*graph.input, *graph.output)}}
    for tensor in graph.initializer:
        tensor.name = short.setdefault(tensor.name, f"t{len(short)}")
    for index, node in enumerate(graph.node):
        node.name = f"n{index}"
        for names in (node.input, node.output):
            names[:] = [short.setdefault(name, f"t{len(short)}") for name in names]
    del graph.value_info[:]
