"""The rate-distortion curves as figures: one for each content, with a panel for each metric."""

import io
import math
import re
import textwrap
import warnings
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from pcqa.core.metric_spec import MetricSpec
from pcqa.rate_distortion.analysis import Analysis
from pcqa.rate_distortion.sweep import Sweep
from pcqa.report.plot_style import apply_plot_style, get_marker
from pcqa.runtime.files import StrPath, reject_input_overwrite, write_atomically
from pcqa.runtime.progress import escape_control_characters

_MAX_COLUMN_COUNT = 3
_MAX_LINEAR_RATIO = 10
"""Rates that span a larger ratio get a logarithmic axis."""


def derive_plot_paths(sweep: Sweep, output_directory: StrPath, extension: str) -> dict[str, Path]:
    """Return each content's file. The number keeps apart the contents whose names become equal."""
    return {
        content: Path(output_directory, f"{number}-{re.sub(r'[^\w.-]+', '_', content)[:60]}.{extension}")
        for number, content in enumerate(sweep.contents, 1)
    }


def draw_plots(analysis: Analysis, output_directory: StrPath, extension: str = "png") -> list[Path]:
    """Write each content's curves as a `png`, `pdf` or `svg` file, and return the paths.

    Raises:
        UsageError: A plot would replace an input.
        PcqaError: A file cannot be written.
    """
    paths = derive_plot_paths(analysis.sweep, output_directory, extension)
    reject_input_overwrite(paths.values(), analysis.sweep.list_input_paths())
    for content, path in paths.items():
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(render_figure(analysis, content, extension))
    return list(paths.values())


def render_figure(analysis: Analysis, content: str, extension: str) -> bytes:
    """Return the image file of one content's curves."""
    column_count = math.ceil(len(analysis.metrics) / math.ceil(len(analysis.metrics) / _MAX_COLUMN_COUNT))
    row_count = math.ceil(len(analysis.metrics) / column_count)
    codecs = [codec for codec in analysis.sweep.codecs if (content, codec) in analysis.curves]
    width, labels = max(5, 3.8 * column_count), [_wrap_label(codec, 50) for codec in codecs]
    label_width = 0.7 + 0.08 * max(len(line) for label in labels for line in label.split("\n"))  # in inches
    legend_column_count = min(len(codecs), int(width / label_width))
    legend_height = 0.2 * math.ceil(len(codecs) / legend_column_count)
    # An SVG keeps its text, so that the viewer's fonts draw the scripts that Matplotlib's font lacks.
    with apply_plot_style(), rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure((width, 3 * row_count + 0.4 + legend_height))
        for number, metric in enumerate(analysis.metrics.values(), 1):
            axes = figure.add_subplot(row_count, column_count, number)
            _draw_curves(axes, analysis, content, codecs, metric)
        lines = axes.get_lines()[: len(codecs)]
        figure.legend(lines, labels, loc="outside lower center", ncols=legend_column_count, frameon=False)
        figure.suptitle(_wrap_label(content, 50))
        figure.savefig(stream := io.BytesIO(), format=extension)
    return stream.getvalue()


def _draw_curves(axes: Axes, analysis: Analysis, content: str, codecs: list[str], metric: MetricSpec) -> None:
    """Draw one line for each of `codecs`, in order, and then the targets."""
    rates = []
    for codec in codecs:
        points = [point for point in analysis.curves[content, codec].points if math.isfinite(point.scores[metric.name])]
        x, y = [point.bits_per_point for point in points], [point.scores[metric.name] for point in points]
        index = analysis.sweep.codecs.index(codec)  # a codec looks the same in every figure
        axes.plot(x, y, color=f"C{index % 10}", marker=get_marker(index), markersize=4, linewidth=1.2)
        rates += x
    for target in {entry.target for entry in analysis.targets if entry.metric == metric.name}:
        axes.axhline(target, color="0.4", linestyle=":", linewidth=1)
    if not rates:
        axes.text(0.5, 0.5, "no finite score", horizontalalignment="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
    elif (ratio := max(rates) / min(rates)) > _MAX_LINEAR_RATIO:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if ratio < 300 else (1,)))
        # The default labels of a log axis use mathtext, which the style disables.
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelbottom=False)
    qualifiers = ", ".join(filter(None, [metric.unit, "" if metric.higher_is_better else "lower is better"]))
    label = _wrap_label(f"{metric.name} ({qualifiers})" if qualifiers else metric.name, 40)
    axes.set(xlabel="bits per input point", ylabel=label)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(alpha=0.3)


def _wrap_label(text: str, width: int) -> str:
    return textwrap.fill(escape_control_characters(text), width, max_lines=3, placeholder="...")
