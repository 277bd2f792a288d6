"""Fill the pages' templates. Jinja2 escapes every value, so a user's text stays text."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from cardiac_cine.packages import require
from cardiac_cine.report.methods import methods_of

_TEMPLATES = Path(__file__).with_name("templates")


def render(template: str, *, script: str = "", **values: object) -> bytes:
    """Give a page from `templates/`, in UTF-8. It may run only the files there that `script` names, between spaces."""
    code = "".join((_TEMPLATES / name).read_text(encoding="utf-8") for name in script.split())
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    values |= {"script": code, "script_digest": digest, "methods_of": methods_of}
    return _environment().get_template(template).render(**values).encode(errors="replace")


@cache
def _environment() -> Any:
    jinja2 = require("jinja2", "Writing a page")
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
