"""The plots that the papers show: score against rating, SRCC by fold, its distribution, and SRCC against time."""

import math
import re
import textwrap
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pcqa.evaluation.analysis import Evaluation, MethodStatistics
from pcqa.evaluation.study import Study
from pcqa.report.plot_style import apply_plot_style, get_marker
from pcqa.runtime.files import write_atomically
from pcqa.stats.logistic import replace_infinities


def draw_plots(evaluations: list[Evaluation], output_directory: Path, extension: str = "png") -> list[Path]:
    """Write every plot that the evaluations have data for, and return the paths."""
    paths = []
    with apply_plot_style():
        for number, evaluation in enumerate(evaluations, 1):
            study = evaluation.study
            prefix = f"{number}-{re.sub(r'[^\w.-]+', '_', study.name)[:60]}-" if len(evaluations) > 1 else ""
            defined = [entry for entry in evaluation.statistics if entry.pooled.curve]
            with_folds = [entry for entry in defined if not math.isnan(entry.compute_fold_mean("srcc"))]
            for name, draw, statistics in (
                ("scatter", _draw_scatter, defined),
                ("folds", _draw_fold_lines, with_folds),
                ("spread", _draw_fold_boxes, with_folds),
                ("time", _draw_timings, [entry for entry in defined if entry.method.seconds]),
            ):
                if statistics:
                    figure = draw(study, statistics)
                    figure.suptitle(f"{study.name}, against {study.ratings_label}")
                    paths.append(output_directory / f"{prefix}{name}.{extension}")
                    with write_atomically(paths[-1]) as temporary_path:
                        figure.savefig(temporary_path)
    return paths


def _draw_scatter(study: Study, statistics: list[MethodStatistics]) -> Figure:
    column_count = math.ceil(len(statistics) / math.ceil(len(statistics) / 5))
    row_count = math.ceil(len(statistics) / column_count)
    figure = Figure((max(4.5, 3.2 * column_count), 3 * row_count + 0.7))
    for number, entry in enumerate(statistics, 1):
        axes, curve = figure.add_subplot(row_count, column_count, number), entry.pooled.curve
        assert curve is not None
        scores = replace_infinities(entry.method.scores, curve.limits)
        x = np.linspace(np.nanmin(scores), np.nanmax(scores), 400)
        margin = 1.96 * entry.pooled.rmse
        band = axes.fill_between(x, curve(x) - margin, curve(x) + margin, color="C1", alpha=0.15, linewidth=0)
        axes.scatter(scores, study.mos, s=10, alpha=0.6, linewidths=0)
        (line,) = axes.plot(x, curve(x), color="C1")
        axes.set_title(f"SRCC {entry.pooled.srcc:.3f}, R² {entry.pooled.plcc**2:.3f}", fontsize=9)
        axes.set(xlabel=_format_label(entry), ylabel=study.ratings_label)
        axes.locator_params(nbins=5)
    labels = ["fitted curve", "95% band (1.96 RMSE)"]
    figure.legend([line, band], labels, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _draw_fold_lines(_: Study, statistics: list[MethodStatistics]) -> Figure:
    figure, axes = _create_figure(7.5, max(3.6, 0.22 * len(statistics) + 1))
    for index, entry in enumerate(statistics):
        axes.plot(entry.get_fold_values("srcc"), marker=get_marker(index), linewidth=1)
    labels = list(statistics[0].subsets["fold"])
    axes.set_xticks(range(len(labels)), labels)
    axes.set(xlabel="fold", ylabel="SRCC")
    _add_legend(axes, statistics)
    return figure


def _draw_fold_boxes(_: Study, statistics: list[MethodStatistics]) -> Figure:
    figure, axes = _create_figure(6.5, 0.35 * len(statistics) + 1.3)
    values = [[fold.srcc for fold in entry.subsets["fold"].values() if fold.curve] for entry in statistics]
    labels = list(map(_format_label, statistics))
    axes.boxplot(values, orientation="horizontal", tick_labels=labels, widths=0.6, showfliers=False)
    for position, fold_values in enumerate(values, 1):
        axes.scatter(fold_values, [position] * len(fold_values), s=12, color="C0", zorder=3)
    axes.invert_yaxis()
    axes.set_xlabel("SRCC in each fold")
    return figure


def _draw_timings(study: Study, statistics: list[MethodStatistics]) -> Figure:
    figure, axes = _create_figure(7.5, max(3.6, 0.22 * len(statistics) + 1))
    has_folds = "fold" in study.subsets
    seconds = [entry.method.seconds or 0 for entry in statistics]
    for index, entry in enumerate(statistics):
        srcc = entry.compute_fold_mean("srcc") if has_folds else entry.pooled.srcc
        axes.plot(seconds[index], srcc, marker=get_marker(index), linestyle="")
    if max(seconds) > 30 * min(seconds):
        axes.set_xscale("log")
        # The default labels of a log axis use mathtext, which the style disables.
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelbottom=False)
    axes.set(xlabel="seconds per cloud, on this machine", ylabel="SRCC, mean over folds" if has_folds else "SRCC")
    _add_legend(axes, statistics)
    return figure


def _create_figure(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure((width, height))
    axes = figure.add_subplot()
    axes.grid(alpha=0.3)
    return figure, axes


def _format_label(statistics: MethodStatistics) -> str:
    return textwrap.fill(statistics.method.name.replace(",", ", "), 36)


def _add_legend(axes: Axes, statistics: list[MethodStatistics]) -> None:
    """`axes` must hold one line for each method, in order."""
    labels = list(map(_format_label, statistics))
    axes.legend(axes.get_lines(), labels, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
