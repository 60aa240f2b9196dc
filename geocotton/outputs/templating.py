"""Templates for pages and XML, which escape all that is put into them."""

import re
from pathlib import Path
from typing import Any

import jinja2

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)


def render(template: str, **values: Any) -> str:
    return _NOT_XML.sub(" ", _TEMPLATES.get_template(template).render(values))
