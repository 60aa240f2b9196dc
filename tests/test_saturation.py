"""Models with 8-bit weights, on processors whose integer sums clip."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from geocotton.inference import saturation
from geocotton.inference.model_file import BUNDLE
from geocotton.inference.quiet import import_quietly

CHANNELS = 16
CONSTANTS = {
    "step": np.float32(1 / 127),
    "signed": np.int8(0),
    "byte_step": np.float32(1 / 255),
    "unsigned": np.uint8(0),
    "sum_step": np.float32(0.1),
    "ones": np.ones((CHANNELS, CHANNELS, 1, 1), np.float32),
    "integers": np.full((CHANNELS, CHANNELS, 1, 1), 127, np.int8),
    "kernels": np.full((CHANNELS, 1, 4, 4), 127, np.int8),
}


def convolution(weights, features="byte_step, unsigned", groups=1):
    return f"""bytes = QuantizeLinear(images, {features})
        features = DequantizeLinear(bytes, {features})
        weights = DequantizeLinear({weights}, step, signed)
        output = Conv<group={groups}>(features, weights)"""


FORMS = {
    "integer weights": convolution("integers"),
    "weights rounded on loading": f"rounded = QuantizeLinear(ones, step, signed) {convolution('rounded')}",
    "signed, as for TensorRT": convolution("integers", features="step, signed"),
    "depthwise, which stays in integers": convolution("kernels", groups=CHANNELS),
    "integer operators": """bytes = QuantizeLinear(images, byte_step, unsigned)
        sums = QLinearConv(bytes, byte_step, unsigned, integers, step, signed, sum_step, unsigned)
        output = DequantizeLinear(sums, sum_step, unsigned)""",
}
ADD_UP_ONES = f"""
import json, pathlib, sys
import numpy as np
from geocotton.inference.cpu import CpuRuntime
from geocotton.inference.model_file import read_model

sums = {{}}
for path in pathlib.Path(sys.argv[1]).glob("*.onnx"):
    (outputs,) = CpuRuntime(read_model(path), pictures=False).run([np.ones(({CHANNELS}, 8, 8))])
    sums[path.stem] = float(outputs[0].mean())
print(json.dumps(sums))
"""


def test_eight_bit_models_add_up_rightly_without_vnni(tmp_path):
    ports = f"(float[1, {CHANNELS}, 8, 8] images) => (float[1, {CHANNELS}, rows, columns] output)"
    for form, body in FORMS.items():
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> sum {ports} {{ {body} }}')
        model.graph.initializer.extend(
            numpy_helper.from_array(np.asarray(value), name) for name, value in CONSTANTS.items()
        )
        onnx.save(model, tmp_path / f"{form}.onnx")
    older_cpu = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    printed = subprocess.check_output([sys.executable, "-c", ADD_UP_ONES, tmp_path], env=older_cpu)
    assert json.loads(printed) == pytest.approx(dict.fromkeys(FORMS, CHANNELS), abs=0.01)


@pytest.mark.parametrize(
    "name", ["cottonet-n.int8", "cottonet-s.int8", "rf-cott-net-m.leaf", "rf-cott-net.leaf"]
)
def test_the_bundled_models_stay_in_integers(name, monkeypatch):
    monkeypatch.setattr(saturation, "_cpu_saturates", lambda: True)
    graph = import_quietly("openvino").Core().read_model(BUNDLE / f"{name}.onnx")
    assert not saturation.would_saturate(graph)
