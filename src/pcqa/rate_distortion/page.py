"""The rate-distortion report: one HTML file that is self-contained, has no script and opens offline."""

import base64

import jinja2

from pcqa import __version__
from pcqa.rate_distortion.analysis import Analysis
from pcqa.rate_distortion.plots import render_figure
from pcqa.rate_distortion.tables import build_tables, collect_notes, format_title


def render_page(analysis: Analysis) -> str:
    tables = build_tables(analysis)
    point_table_count = 1 if analysis.points else 0
    figures = {
        content: base64.b64encode(render_figure(analysis, content, "svg")).decode()
        for content in dict.fromkeys(point.content for point in analysis.points)
    }
    environment = jinja2.Environment(loader=jinja2.PackageLoader("pcqa.report", "assets"), autoescape=True)
    return environment.get_template("rate_distortion.html").render(
        title=format_title(analysis),
        errors=analysis.errors,
        summaries=tables[point_table_count:],
        notes=collect_notes(analysis),
        figures=figures,
        point_tables=tables[:point_table_count],
        version=__version__,
    )
