"""Choosing a device, and keeping one loaded model for each worker."""

import importlib.util
import itertools
import logging
import threading
from collections import OrderedDict
from functools import partial

import numpy as np

from geocotton.compute import Compute, this_worker
from geocotton.errors import GeocottonError
from geocotton.inference.cpu import CpuRuntime
from geocotton.inference.gpu import GpuRuntime, gpu_names
from geocotton.inference.model_file import ModelFile

log = logging.getLogger(__name__)
_KEPT = 16
_loaded: OrderedDict[tuple, CpuRuntime | GpuRuntime] = OrderedDict()
_loading = threading.Lock()
_thread = threading.local()
_thread_numbers = itertools.count()


def choose_device(asked: str, model: ModelFile, compute: Compute) -> str:
    """The device to use. One that was asked for must work on every worker; ``auto`` says what it chose."""
    if asked == "cpu":
        return asked
    if asked != "auto":
        compute.everywhere(partial(_warm_up, model, asked))
        return asked
    problems = [problem for problem in compute.everywhere(partial(_why_not_cuda, model)) if problem]
    log.info("Device: %s", f"cpu ({problems[0]})" if problems else "cuda")
    return "cpu" if problems else "cuda"


def _warm_up(model: ModelFile, device: str) -> None:
    size = model.inputs[0][-1]
    list(load(model, device).run([np.zeros((size, size, 3), np.uint8)]))


def _why_not_cuda(model: ModelFile) -> str:
    if importlib.util.find_spec("onnxruntime") is None:
        return "onnxruntime-gpu is not installed"
    if not gpu_names():
        return "no NVIDIA GPU was found"
    try:
        _warm_up(model, "cuda")
    except GeocottonError as error:
        return str(error)
    return ""


def load(model: ModelFile, device: str, pictures: bool = True) -> CpuRuntime | GpuRuntime:
    """This worker's runtime for ``model``, made on first use. ``device`` is never ``auto`` here."""
    worker = this_worker()
    gpu = 0
    if device != "cpu":
        # Worker processes, or else threads, are dealt out over the GPUs.
        _thread.__dict__.setdefault("number", next(_thread_numbers))
        gpu = (_thread.number if worker is None else worker) % max(len(gpu_names()), 1)
    key = (model.sha256, model.part, device, gpu)
    with _loading:
        if key not in _loaded:
            _loaded[key] = (
                CpuRuntime(model, pictures) if device == "cpu" else GpuRuntime(model, device, gpu, pictures)
            )
            if len(_loaded) > _KEPT:
                _loaded.popitem(last=False)
        _loaded.move_to_end(key)
        return _loaded[key]
