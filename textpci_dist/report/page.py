"""The report: one page with nothing to fetch."""

import base64
from collections.abc import Mapping
from typing import Any

import jinja2

from textpci_dist.report import figures, wording
from textpci_dist.results import Results


def render_report(results: Results, manifest: Mapping[str, Any]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("textpci_dist.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    svg = figures.to_svg(figures.forest(results.estimates))
    return templates.get_template("report.html").render(
        results=results,
        manifest=manifest,
        words=wording,
        forest=f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}",
    )
