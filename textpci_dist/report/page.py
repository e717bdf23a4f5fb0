"""Pages with nothing to fetch."""

import base64
from typing import Any

import jinja2
from markupsafe import Markup, escape

from textpci_dist.report import wording
from textpci_dist.report.checks import GUIDES


def render_page(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("textpci_dist.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"words": wording, "guides": GUIDES}
    environment.filters |= {"address": _data_address, "with_code": _with_code}
    return environment.get_template(template).render(values)


def _data_address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def _with_code(text: str) -> Markup:
    """What stands between backticks is a study's key."""
    pieces = enumerate(text.split("`"))
    return Markup().join(Markup("<code>%s</code>") % piece if odd % 2 else escape(piece) for odd, piece in pieces)
