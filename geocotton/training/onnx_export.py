"""Torch modules to ONNX, in float32, float16 and INT8."""

import contextlib
import io
import logging
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace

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
    model = onnx.load_from_string(content)
    keep_float = delicate_nodes(model)
    batches = [{"images": batch} for batch in inputs]
    quantised = (_for_tensorrt if tensorrt else _for_cpu)(model, batches, keep_float)
    _shrink(quantised.graph)
    return with_metadata(quantised, {entry.key: entry.value for entry in model.metadata_props})


def _shrink(graph: onnx.GraphProto) -> None:
    """Store large weights that were left to compute in float, squeeze-excite's, as INT8; drop long names."""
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


def _for_cpu(model: onnx.ModelProto, batches: list[dict], keep_float: list[str]) -> onnx.ModelProto:
    nncf = import_quietly("nncf")
    nncf.set_log_level(logging.ERROR)
    with contextlib.redirect_stdout(io.StringIO()):  # its own progress bars
        return nncf.quantize(
            model,
            nncf.Dataset(batches),
            subset_size=len(batches),
            preset=nncf.QuantizationPreset.MIXED,
            ignored_scope=nncf.IgnoredScope(names=keep_float, validate=False),
            # Seven-bit weights: with eight, sums saturate on laptops that lack VNNI instructions.
            advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
        )


def _for_tensorrt(model: onnx.ModelProto, batches: list[dict], keep_float: list[str]) -> onnx.ModelProto:
    """TensorRT takes only int8 with zero points of 0, and wants biases left in float."""
    from onnxruntime import quantization

    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
        onnx.save(model, source)
        remaining = iter(batches)
        quantization.quantize_static(
            source,
            target,
            SimpleNamespace(get_next=lambda: next(remaining, None)),
            op_types_to_quantize=["Conv"],
            per_channel=True,
            nodes_to_exclude=keep_float,
            extra_options={
                "ActivationSymmetric": True,
                "QuantizeBias": False,
                "OpTypesToExcludeOutputQuantization": ["Conv"],
            },
        )
        return onnx.load(target)
