"""The plan that reproduces a table of the papers. Its rows are those of `published.csv`."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from pcqa.core.errors import PcqaError, UsageError
from pcqa.datasets.ratings_set import RatedSet
from pcqa.evaluation.plan import Plan
from pcqa.evaluation.published import PaperTable, get_paper_table, load_published_results
from pcqa.evaluation.study import PaperRow
from pcqa.evaluation.variants import Variant
from pcqa.models.registry import ARCHITECTURES
from pcqa.scoring.registry import METRICS

_OWN_MODELS = "default", "fusion"
_PAPER_BACKBONE, _FALLBACK_BACKBONE = "resnet101.tv_in1k", "resnet50.tv_in1k"
_TIMM_TAGS = {"mobilenetv2_100": "ra_in1k", "efficientnet_b0": "ra_in1k"}
"""The pretrained weights of each backbone that timm does not have from torchvision."""


def expand_plan(plan: Plan, ratings: RatedSet, test_set: RatedSet | None) -> tuple[Plan, list[PaperRow], list[str]]:
    """Return `plan` with the methods of its `paper_table` added, that table's rows, and notes on any departures."""
    table, tested = get_paper_table(str(plan.paper_table)), test_set or ratings
    published_names = _list_published_names(table, tested.name, ratings.name if test_set else None)
    plan = replace(plan, preset=plan.preset or "paper")
    diagnose_backbone = cache(_diagnose_backbone)  # a failed download may take long
    rows, metrics, train, notes = [], [], [], []
    for published_name in published_names:
        name = published_name.lower().partition(":")[0]
        if name in METRICS and name not in ARCHITECTURES:  # a model is trained afresh, even if it ships weights
            metrics.append(name)
            rows.append(PaperRow(name, published_name))
        elif name not in ARCHITECTURES:
            rows.append(PaperRow(published_name, published_name, "it has no public specification"))
        elif ARCHITECTURES[name].learns_from_images and not plan.images:
            rows.append(PaperRow(name, published_name, "it learns from rated images: pass --images"))
        else:
            text, note, absence = _select_variant(published_name.lower(), plan, published_names, diagnose_backbone)
            train += [] if absence else [text]
            notes += [note] if note and note not in notes else []
            rows.append(PaperRow(text if absence else f"{text} (trained)", published_name, absence))
    has_references = all(sample.reference and os.path.isfile(sample.reference) for sample in tested.samples)
    for name in _OWN_MODELS:
        is_runnable = has_references or ARCHITECTURES[name].kind == "no-reference"
        metrics += [name] if is_runnable else []
        rows.append(PaperRow(name, None, None if is_runnable else "it requires every cloud's reference"))
    notes += [f"{row.method} is not run: {row.absence}." for row in rows if row.absence]
    departures = [f"--set {setting}" for setting in plan.settings]
    departures += [f"--{name} {value}" for name in ("epochs", "folds") if (value := getattr(plan, name))]
    departures += [] if plan.preset == "paper" else [f"--preset {plan.preset}"]
    notes += [f"Unlike the paper: {', '.join(departures)}."] if departures else []
    return replace(plan, metrics=[*metrics, *plan.metrics], train=[*train, *plan.train]), rows, notes


def _list_published_names(table: PaperTable, database: str, trained_on: str | None) -> list[str]:
    def describe_pair(test: str, training: str | None) -> str:
        return f"{training} --test {test}" if training else test

    actual, expected = describe_pair(database, trained_on), [describe_pair(*pair) for pair in table.databases]
    if actual.casefold() not in map(str.casefold, expected):
        raise UsageError(f"{table.source} is for {' or '.join(expected)}; got {actual}")
    results = load_published_results(database, trained_on)
    if table.is_by_subset:
        return [name for name, result in results.items() if result.srcc_within]
    return [name for name, result in results.items() if result.source == table.source] + ["gc-pcqa"] * table.is_ablation


def _select_variant(
    name: str, plan: Plan, table_names: list[str], diagnose_backbone: Callable[[str], str | None]
) -> tuple[str, str | None, str | None]:
    """Return the row's value of `--train`, a note if its backbone is replaced, and the reason if it cannot run."""
    _, is_ablated, backbone = name.partition("backbone=")
    text = f"{name}.{_TIMM_TAGS.get(backbone, 'tv_in1k')}" if is_ablated else name
    backbone = getattr(Variant.from_text(text, plan).config, "backbone", "")
    if not backbone or (error := diagnose_backbone(backbone)) is None:
        return text, None, None
    # In the table that compares backbones, a replacement would repeat another row.
    can_replace = backbone == _PAPER_BACKBONE and not any("backbone=" in each for each in table_names)
    if can_replace and diagnose_backbone(_FALLBACK_BACKBONE) is None:
        text += f"{',' if ':' in text else ':'}backbone={_FALLBACK_BACKBONE}"
        return text, f"Unlike the paper: {_FALLBACK_BACKBONE} replaces {backbone}, because {error}.", None
    return text, None, error


def _diagnose_backbone(name: str) -> str | None:
    """Return the reason why the backbone's weights are unavailable, or None if they are available."""
    from pcqa.models.backbone.network import fetch_timm_weights

    try:
        fetch_timm_weights(name)
    except UsageError:
        raise
    except PcqaError as error:
        return str(error)
    return None
