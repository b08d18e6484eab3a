"""The results published in the two papers. They are the authors' measurements, and always labelled as such."""

import csv
import math
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from pcqa.core.errors import UsageError
from pcqa.evaluation.agreement import MEASURES


@dataclass(frozen=True)
class PublishedResult:
    """The field names are JSON keys."""

    source: str
    srcc: float
    krcc: float
    plcc: float
    rmse: float
    srcc_within: dict[str, float]
    """The SRCC within each content and each distortion."""


@dataclass(frozen=True)
class PaperTable:
    source: str
    databases: tuple[tuple[str, str | None], ...]
    """Each test database, with the training database if that is another one."""
    is_by_subset: bool = False
    """The table has the SRCC within each content and distortion."""
    is_ablation: bool = False
    """The table repeats the full model's row of Table I."""


_SJTU, _WPC = ("SJTU-PCQA", None), ("WPC", None)
PAPER_TABLES = {
    "gc-pcqa:1": PaperTable("Chen et al., Table I", (_SJTU, _WPC)),
    "gc-pcqa:2": PaperTable("Chen et al., Table II", (_SJTU,), is_by_subset=True),
    "gc-pcqa:3": PaperTable("Chen et al., Table III", (_WPC,), is_by_subset=True),
    "gc-pcqa:4": PaperTable("Chen et al., Table IV", (_SJTU, _WPC), is_ablation=True),
    "gc-pcqa:5": PaperTable("Chen et al., Table V", (_SJTU, _WPC), is_ablation=True),
    "gc-pcqa:6": PaperTable("Chen et al., Table VI", (_SJTU, _WPC), is_ablation=True),
    "gc-pcqa:7": PaperTable("Chen et al., Table VII", (("WPC", "SJTU-PCQA"), ("SJTU-PCQA", "WPC"))),
    "two-stream:1": PaperTable("Tliba et al., Table 1", (("PointXR", "ICIP20"),)),
    "two-stream:2": PaperTable("Tliba et al., Table 2", (("ICIP20", None),)),
}


def get_paper_table(name: str) -> PaperTable:
    if name.lower() not in PAPER_TABLES:
        raise UsageError(f"--paper-table is {name}; expected one of {', '.join(PAPER_TABLES)}")
    return PAPER_TABLES[name.lower()]


@cache
def load_published_results(database: str, trained_on: str | None) -> dict[str, PublishedResult]:
    """Return each method's result on `database`: in its folds, or after training on the database `trained_on`."""
    subsets = [] if trained_on else _read_rows("published_subsets.csv", database)
    return {
        row["method"]: PublishedResult(
            row["source"],
            **{measure: float(row[measure] or math.nan) for measure in MEASURES},
            srcc_within={entry["subset"]: float(text) for entry in subsets if (text := entry.get(row["method"]))},
        )
        for row in _read_rows("published.csv", database)
        if row["trained_on"].casefold() == (trained_on or "").casefold()
    }


def find_published_result(database: str, trained_on: str | None, method: str) -> PublishedResult | None:
    """Look up `method` in any letter case, since other authors' networks keep the papers' spelling."""
    results = load_published_results(database, trained_on)
    return next((result for name, result in results.items() if name.lower() == method.lower()), None)


def _read_rows(file_name: str, database: str) -> list[dict[str, str]]:
    rows = csv.DictReader(files("pcqa.evaluation").joinpath(file_name).read_text("utf-8").splitlines())
    return [row for row in rows if row["database"].casefold() == database.casefold()]
