"""Fill the pages' templates. Jinja2 escapes every value, so a user's text stays text."""

from functools import cache
from pathlib import Path
from typing import Any

from cardiac_cine.packages import require


def render(template: str, **values: object) -> bytes:
    """Give a page from `templates/`, in UTF-8."""
    return _environment().get_template(template).render(**values).encode(errors="replace")


@cache
def _environment() -> Any:
    jinja2 = require("jinja2", "Writing a page")
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
