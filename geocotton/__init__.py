"""Map cotton disease from drone photos.

Each command is a function here, and takes the command's flags as keyword arguments.
"""

import importlib
from typing import TYPE_CHECKING, Any

from geocotton.errors import GeocottonError

__version__ = "0.1.0"
