"""Running the command with progress and cancel."""

import os
import queue
import re
import subprocess
import threading
from contextlib import suppress

from qgis.core import QgsProcessingException, QgsProcessingFeedback

# QGIS sets these for its own Python and GDAL, and they would break geocotton's.
_QGIS_ONLY = ("PYTHON", "GDAL_DATA", "GDAL_DRIVER_PATH", "PROJ_LIB", "PROJ_DATA")


def call(arguments: list[str], feedback: QgsProcessingFeedback) -> bool:
    """False if the user cancelled. geocotton leaves an earlier result whole when it is stopped."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith(_QGIS_ONLY)}
    process = subprocess.Popen(
        arguments,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env=environment | {"PYTHONUTF8": "1"},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    lines: queue.Queue[str] = queue.Queue()
    reader = threading.Thread(
        target=lambda: [lines.put(line.rstrip()) for line in process.stdout], daemon=True
    )
    reader.start()
    last = ""
    while reader.is_alive() or not lines.empty():
        if feedback.isCanceled():
            process.kill()
            process.wait()
            return False
        with suppress(queue.Empty):
            last = lines.get(timeout=0.1)
            if progress := re.fullmatch(r"(.+): (\d+)%", last):
                feedback.setProgressText(progress[1])
                feedback.setProgress(int(progress[2]))
            else:
                feedback.pushInfo(last)
    if process.wait():
        raise QgsProcessingException(last)
    return True
