"""`--paper-table`: the methods that it selects, and the figures that it prints."""

import csv
import io

import numpy as np
import pytest
from PIL import Image
from scipy import stats

import pcqa
from pcqa.datasets.ratings_set import RatedSet
from pcqa.evaluation import paper_plan, scores
from pcqa.evaluation.plan import Plan
from pcqa.evaluation.published import PAPER_TABLES
from pcqa.evaluation.study import MethodScores
from pcqa.evaluation.variants import Variant
from pcqa.training import fitting

CONTENTS = "bag", "cake", "ship"
MOS, SCORES = np.random.default_rng(0).uniform(0, 100, (2, 15))


@pytest.fixture
def missing_backbones(monkeypatch):
    names = set()
    monkeypatch.setattr(paper_plan, "_diagnose_backbone", lambda name: f"{name} is offline" if name in names else None)
    return names


@pytest.fixture
def write_database(write_csv, tmp_path):
    pcqa.write(tmp_path / "a.ply", pcqa.PointCloud(np.eye(3)))

    def write_table(name, reference="a.ply"):
        for index in range(len(MOS)):
            (tmp_path / f"{index}.ply").write_bytes((tmp_path / "a.ply").read_bytes())
        rows = [[f"{index}.ply", mos, CONTENTS[index // 5], "V-PCC", reference] for index, mos in enumerate(MOS)]
        return write_csv(f"{name}.csv", [["path", "mos", "content", "distortion", "reference"], *rows])

    return write_table


@pytest.fixture
def fixed_scores(monkeypatch, missing_backbones):
    """Every method gives `SCORES`. Other tests cover scoring and training."""
    monkeypatch.setattr(scores, "score_samples", lambda metrics, *_: [MethodScores(m.name, SCORES) for m in metrics])
    monkeypatch.setattr(Variant, "predict_held_out", lambda self, *_: MethodScores(self.label, SCORES))


def expand_table(name, **fields):
    database, trained_on = PAPER_TABLES[name].databases[0]
    sets = (RatedSet(trained_on, []), RatedSet(database, [])) if trained_on else (RatedSet(database, []), None)
    return paper_plan.expand_plan(Plan(paper_table=name, **fields), *sets)


@pytest.mark.parametrize(("name", "row_count"), list(zip(PAPER_TABLES, [21, 19, 19, 4, 7, 4, 5, 7, 16], strict=True)))
def test_each_table_has_the_papers_rows_and_runs_all_that_are_specified(name, row_count, missing_backbones):
    plan, rows, _ = expand_table(name, images="TID2013")
    assert [row.method for row in rows[row_count:]] == ["default", "fusion"]
    absent = [row.method for row in rows if row.absence]
    assert set(absent) <= {"PointNet-SSNR", "PointNet-DCCFR", "PointGraph"}
    assert len({*plan.metrics, *plan.train, *absent}) == row_count + 2
    variants = {variant.label: variant for variant in (Variant.from_text(text, plan) for text in plan.train)}
    for row in (row for row in rows if row.method in variants):
        assert variants[row.method].published_name == row.published_name.lower()
        assert variants[row.method].preset == (None if row.published_name == "3d-nss" else "paper")


def test_missing_backbone_is_replaced_except_where_backbones_are_compared(missing_backbones):
    missing_backbones.update(["resnet101.tv_in1k", "vgg16.tv_in1k"])
    plan, _, [note] = expand_table("gc-pcqa:6")
    assert [Variant.from_text(text, plan).config.backbone for text in plan.train] == ["resnet50.tv_in1k"] * 4
    assert "resnet50.tv_in1k replaces resnet101.tv_in1k" in note
    plan, rows, _ = expand_table("gc-pcqa:5")
    assert [row.published_name for row in rows if row.absence] == ["gc-pcqa:backbone=vgg16", "gc-pcqa"]
    assert len(plan.train) == 5


def test_table_shows_fold_means_beside_the_papers_figures(run_evaluate, get_report, write_database, fixed_scores):
    arguments = write_database("WPC"), "--paper-table", "gc-pcqa:1", "--epochs", 2, "-m", "chamfer"
    text = run_evaluate(*arguments, "--format", "markdown")
    rows = {cells[0]: cells[1:] for line in text.splitlines() if (cells := [c.strip() for c in line.split("|")[1:-1]])}
    srcc = np.mean(
        [stats.spearmanr(*pair).statistic for pair in zip(*np.reshape([SCORES, MOS], (2, 3, 5)), strict=True)]
    )
    assert rows["gc-pcqa (trained)"][:2] == [f"{srcc:.4f}", "0.8054"]
    assert rows["resscnn (trained)"][:2] == [f"{srcc:.4f}", "0.4362"]
    assert rows["it-pcqa (not run)"][:2] == ["n/a", "0.4329"]
    assert rows["default (not held out)"][:2] == rows["fusion (not held out)"][:2] == rows["chamfer"][:2]
    assert "Unlike the paper: --epochs 2." in text and "not measured here" in text and "pass --images" in text

    records = {row["method"]: row for row in get_report(*arguments)["paper_table"]["rows"]}
    assert records["pcqm"]["srcc"] == pytest.approx(srcc) and records["pcqm"]["paper"]["rmse"] == 17.9027
    assert [records[name]["held_out"] for name in ("pcqm", "fusion", "it-pcqa")] == [True, False, None]
    table = csv.DictReader(io.StringIO(run_evaluate(*arguments, "--format", "csv")))
    assert [row["method"] for row in table if row["scope"] == "paper table"] == list(records)


def test_subset_table_has_a_measured_and_a_published_row(run_evaluate, write_database, fixed_scores):
    lines = [line.split() for line in run_evaluate(write_database("WPC"), "--paper-table", "gc-pcqa:3").splitlines()]
    index = next(index for index, line in enumerate(lines) if line[:1] == ["pqa-net"])
    assert lines[index][2:4] == ["pcqa", f"{stats.spearmanr(SCORES[:5], MOS[:5]).statistic:.4f}"]
    assert lines[index + 1] == ["paper", "0.3504", "0.5835", "0.5349"]


def test_cross_database_table_is_pooled_and_held_out(get_report, write_database, fixed_scores):
    report = get_report(write_database("ICIP20"), "--test", write_database("PointXR"), "--paper-table", "two-stream:1")
    *_, two_stream, default, fusion = report["paper_table"]["rows"]
    assert two_stream["srcc"] == pytest.approx(stats.spearmanr(SCORES, MOS).statistic)
    assert two_stream["paper"]["srcc"] == 0.99 and default["held_out"] and fusion["held_out"]


def test_ablation_has_only_its_own_measures(run_evaluate, write_database, fixed_scores):
    text = run_evaluate(write_database("WPC"), "--paper-table", "gc-pcqa:6")
    assert text.splitlines()[3].split() == ["Method", "SRCC", "SRCC", "(paper)", "PLCC", "PLCC", "(paper)"]


def test_ablation_without_references_omits_only_fusion(get_report, write_database, fixed_scores):
    rows = get_report(write_database("WPC", reference=""), "--paper-table", "gc-pcqa:4")["paper_table"]["rows"]
    assert [row["method"] for row in rows if row["not_run"]] == ["fusion"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--paper-table", "gc-pcqa:8"], "expected one of gc-pcqa:1"),
        (["--paper-table", "gc-pcqa:2"], "Table II is for SJTU-PCQA; got WPC"),
        (["--paper-table", "gc-pcqa:7"], "SJTU-PCQA --test WPC or WPC --test SJTU-PCQA; got WPC"),
        (["--paper-table", "gc-pcqa:4", "--set", "heads=2"], "heads=2 is not a setting"),
        (["--train", "gc-pcqa", "--set", "graph"], "expected KEY=VALUE"),
        (["--train", "it-pcqa"], "pass --images"),
    ],
)
def test_invalid_options_are_usage_errors(run_evaluate, write_database, fixed_scores, options, message):
    assert message in run_evaluate(write_database("WPC"), *options, expected_status=2)


def test_setting_applies_where_it_exists_and_the_variant_does_not_set_it():
    plan = Plan(settings=["stride=60", "two-stream:batch=3", "learning-rate=0.5"])
    assert Variant.from_text("gc-pcqa:stride=24", plan).overrides == {"stride": "24", "learning_rate": "0.5"}
    assert Variant.from_text("two-stream", plan).overrides == {"batch": "3", "learning_rate": "0.5"}
    assert Variant.from_text("3d-nss", plan).overrides == {}


def test_it_pcqa_learns_from_images_and_no_test_cloud(run_evaluate, write_database, write_csv, tmp_path, monkeypatch):
    def record_call(name, train, validation, auxiliary, **_):
        assert {sample.path for sample in (*train, *validation)} == {str(tmp_path / f"{i}.png") for i in range(3)}
        raise pcqa.PcqaError(f"adapted to {sorted({sample.content for sample in auxiliary})}")

    monkeypatch.setattr(fitting, "fit", record_call)
    for index in range(3):
        Image.new("RGB", (4, 4), index).save(tmp_path / f"{index}.png")
    images = write_csv("images.csv", [["path", "mos"], *([f"{index}.png", index] for index in range(3))])
    options = "--train", "it-pcqa", "--images", images, "--no-baseline"
    message = run_evaluate(write_database("WPC"), *options, expected_status=1)
    assert "adapted to" in message and sum(content in message for content in CONTENTS) == 2
