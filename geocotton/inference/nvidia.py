"""What NVIDIA's driver and libraries on this machine are, and whether they suit ONNX Runtime."""

import ctypes
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

_FILES = {
    "CUDA": ("libcudart.so.{}", "cudart64_{}.dll"),
    "cuBLAS": ("libcublas.so.{}", "cublas64_{}.dll"),
    "cuDNN": ("libcudnn.so.{}", "cudnn64_{}.dll"),
    "TensorRT": ("libnvinfer.so.{}", "nvinfer_{}.dll"),
}
"""Each library's file on Linux and on Windows. The gap is its major version."""
_MAJORS = range(15, 7, -1)
"""The major versions to look for, newest first."""


def _open(linux: str, windows: str) -> Any:
    try:
        return ctypes.CDLL(windows if sys.platform == "win32" else linux)
    except OSError:
        return None


def _library(name: str, major: int) -> Any:
    return _open(*(file.format(major) for file in _FILES[name]))


def _driver() -> Any:
    return _open("libcuda.so.1", "nvcuda.dll")


@cache
def gpu_names() -> tuple[str, ...]:
    """The visible NVIDIA GPUs, from the driver itself: a Jetson may have no nvidia-smi."""
    driver, count = _driver(), ctypes.c_int()
    if driver is None or driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return ()
    names = []
    for index in range(count.value):
        handle, name = ctypes.c_int(), ctypes.create_string_buffer(256)
        driver.cuDeviceGet(ctypes.byref(handle), index)
        driver.cuDeviceGetName(name, len(name), handle)
        names.append(name.value.decode())
    return tuple(names)


def driver_cuda() -> int:
    """The newest major version of CUDA that the driver can run, or 0 without a driver."""
    version = ctypes.c_int()
    if driver := _driver():
        driver.cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000


def installed(name: str) -> int:
    """The newest major version of a library that loads, or 0."""
    return next((major for major in _MAJORS if _library(name, major)), 0)


def tensorrt_version(ort: Any) -> int:
    """The full version of the TensorRT that ``ort`` loads, or 0."""
    library = _library("TensorRT", needed_by(ort).get("TensorRT", 0))
    return library.getInferLibVersion() if library else 0


def needed_by(ort: Any) -> dict[str, int]:
    """The major version of each library that this build of ONNX Runtime was linked against.

    They differ from release to release and on Jetsons. The TensorRT provider is small and names them all.
    """
    providers = Path(ort.__file__).parent.glob("capi/*onnxruntime_providers_tensorrt.*")
    content = b"".join(provider.read_bytes() for provider in providers)
    needed = {}
    for name, files in _FILES.items():
        pattern = re.escape(files[sys.platform == "win32"]).replace(r"\{\}", r"(\d+)")
        if named := re.search(pattern.encode(), content):
            needed[name] = int(named[1])
    return needed


def driver_too_old(ort: Any) -> str:
    """Why the driver cannot run ``ort``, and the fix; empty if it can."""
    needed = needed_by(ort).get("CUDA", 0)
    if not 0 < driver_cuda() < needed:
        return ""
    return (
        f"ONNX Runtime {ort.__version__} needs CUDA {needed}, but the NVIDIA driver runs only CUDA "
        f"{driver_cuda()}. Update the driver, or install the onnxruntime-gpu that docs/scale.md gives for it."
    )


def missing_library(ort: Any, device: str) -> str:
    """What ``ort`` lacks in order to use ``device``, and the fix; empty if the versions agree."""
    for name, major in needed_by(ort).items():
        if (name == "TensorRT" and device != "tensorrt") or _library(name, major):
            continue
        found = f"{name} {installed(name)} is installed" if installed(name) else "none was found"
        fix = (
            f"Install TensorRT {major} and put it on the library path, or use --device cuda."
            if name == "TensorRT"
            else 'Run `pip install ".[gpu]"`; on a Jetson, install the ONNX Runtime made for its JetPack.'
        )
        return f"ONNX Runtime {ort.__version__} needs {name} {major}, but {found}. {fix}"
    return ""
