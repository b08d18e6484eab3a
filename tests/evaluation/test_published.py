import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import pcqa
from pcqa.evaluation import run
from pcqa.evaluation.published import load_published_results
from pcqa.evaluation.variants import Variant
from pcqa.scoring.registry import get_metric

MANUAL_PAGE = Path(__file__).parents[2] / "docs/researchers.md"


def test_sjtu_results_are_the_means_over_contents():
    results = [result for result in load_published_results("SJTU-PCQA", None).values() if "loot" in result.srcc_within]
    assert len(results) == 18  # Table II's contents of PQA-Net repeat those of SSIM, and are omitted
    for result in results:
        assert np.mean(list(result.srcc_within.values())[:9]) == pytest.approx(result.srcc, abs=1e-4)


def test_documented_commands_parse_and_cover_the_published_results(run_evaluate, monkeypatch):
    covered = set()

    def record_plan(source, plan, outputs, **_):
        trained_on, database = (Path(source).stem, Path(plan.test).stem) if plan.test else (None, Path(source).stem)
        names = [get_metric(name).name for name in plan.metrics]
        names += [Variant.from_text(text, plan).published_name for text in plan.train]
        covered.update((database, trained_on, name) for name in names)
        # The page gives each ablation once, for either database.
        covered.update(("SJTU-PCQA", None, name) for name in names if ":" in name)
        raise pcqa.PcqaError("parsed")

    monkeypatch.setattr(run, "evaluate", record_plan)
    blocks = re.findall(r"```text\n(.*?)```", MANUAL_PAGE.read_text("utf-8"), re.DOTALL)
    for line in "".join(blocks).replace("\\\n", "").splitlines():
        if line.startswith("pcqa evaluate"):
            assert "parsed" in run_evaluate(*shlex.split(line)[2:], expected_status=1)
    pairs = [("SJTU-PCQA", None), ("WPC", None), ("ICIP20", None), ("PointXR", "ICIP20")]
    for database, trained_on in [*pairs, ("WPC", "SJTU-PCQA"), ("SJTU-PCQA", "WPC")]:
        names = [name.lower() for name in load_published_results(database, trained_on) if not name.startswith("Point")]
        assert names and {(database, trained_on, name) for name in names} <= covered
