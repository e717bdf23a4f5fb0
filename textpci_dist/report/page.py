"""Pages with nothing to fetch."""

import base64
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from textpci_dist.report import answer, design, digits, wording
from textpci_dist.results import SMALL_COUNT


def render_page(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([Path(__file__).with_name("templates"), Path(__file__).parents[1]]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "answer": answer,
        "design": design,
        "digits": digits,
        "words": wording,
        "SMALL_COUNT": SMALL_COUNT,
    }
    environment.filters |= {"address": _data_address, "with_code": _with_code}
    return environment.get_template(template).render(values)


def _data_address(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def _with_code(text: str) -> Markup:
    """What stands between backticks is a study's key."""
    pieces = enumerate(text.split("`"))
    return Markup().join(Markup("<code>%s</code>") % piece if odd % 2 else escape(piece) for odd, piece in pieces)
