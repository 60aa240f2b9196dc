"""Imports of the runtimes with their usage reporting off, leaving the user's settings alone."""

import importlib
import os
import sys
import threading
from typing import Any

# OpenVINO's converter sends an event when imported, and NNCF sends through the telemetry package.
# Both treat these modules as optional.
_REPORTERS = ("openvino.tools.ovc", "openvino_telemetry")
_LOCK = threading.Lock()


def import_quietly(name: str) -> Any:
    """Import ``openvino``, ``onnxruntime`` or ``nncf`` so that it reports to nobody."""
    with _LOCK:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        hidden = [module for module in _REPORTERS if module not in sys.modules]
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        try:
            return importlib.import_module(name)
        finally:
            for module in hidden:
                del sys.modules[module]
