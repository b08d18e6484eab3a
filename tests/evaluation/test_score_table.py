"""Evaluation of a table of scores, and the output formats."""

import csv
import json
import re

import numpy as np
import pytest
from scipy import stats

RNG = np.random.default_rng(0)
MOS = RNG.uniform(1, 5, 24)
SCORES = MOS * 10 + RNG.normal(0, 6, 24)
SPECIAL_NAMES = "=1+1", "a|b<i>", r"50%_\x&$y^$"
"""Names with characters that spreadsheets, Markdown and LaTeX interpret."""


@pytest.fixture
def write_scores(write_csv):
    def write_table(file_name="scores.csv", **overrides):
        columns = {"score": SCORES, "mos": MOS, "content": np.repeat(SPECIAL_NAMES, 8)} | overrides
        columns = {name: values for name, values in columns.items() if values is not None}
        return write_csv(file_name, [list(columns), *zip(*columns.values(), strict=False)])

    return write_table


def test_command_prints_the_four_measures(run, write_scores):
    report = json.loads(run("evaluate", write_scores(content=None), "--format", "json", "--resamples", 50).stdout)
    assert report["srcc"] == pytest.approx(stats.spearmanr(SCORES, MOS).statistic)
    assert report["krcc"] == pytest.approx(stats.kendalltau(SCORES, MOS).statistic)
    b1, b2, b3, b4, b5 = report["methods"][0]["fit"]["parameters"]
    mapped = b1 * (0.5 - 1 / (1 + np.exp(b2 * (SCORES - b3)))) + b4 * SCORES + b5
    assert report["plcc"] == pytest.approx(stats.pearsonr(mapped, MOS).statistic)
    assert report["rmse"] == pytest.approx(np.sqrt(np.mean((mapped - MOS) ** 2)))
    assert report["resampled"] == "clouds"


def test_icip20_point_to_point_error_matches_the_manual(get_report, shared):
    path = shared / "tables/ICIP20/icip2020_degraded_pcs_features.csv"
    report = get_report(path, "--score-column", "max_d1_mse", "--where", "codec_id!=REF")
    assert (report["clouds"], round(report["srcc"], 4), round(report["plcc"], 3)) == (90, -0.9355, 0.950)


def test_optional_columns_add_fold_and_subset_statistics(get_report, write_scores):
    [method] = get_report(write_scores(std=[0.7] * 24, viewers=[20] * 24, distortion=["a", "b"] * 12))["methods"]
    expected = [stats.spearmanr(SCORES[i : i + 8], MOS[i : i + 8]).statistic for i in (0, 8, 16)]
    assert [method["by_content"][name]["srcc"] for name in SPECIAL_NAMES] == pytest.approx(expected)
    assert method["fold_mean"]["srcc"] == pytest.approx(np.mean(expected))
    assert method["fold_std"]["srcc"] == pytest.approx(np.std(expected, ddof=1))
    assert method["by_distortion"]["b"]["srcc"] == pytest.approx(stats.spearmanr(SCORES[1::2], MOS[1::2])[0])
    assert method["krasula"]["different_pairs"] + method["krasula"]["similar_pairs"] == 24 * 23 / 2


def test_group_by_separates_datasets_with_custom_columns(get_report, write_scores):
    path = write_scores(score=None, mos=MOS * 0, error=-SCORES, dmos=MOS, dataset=["A"] * 12 + ["B"] * 12)
    options = "--score-column", "error", "--lower-is-better", "error", "--mos-column", "DMOS"
    assert re.search("ratings.* A, B", get_report(path, *options)["notes"][0])
    groups = get_report(path, *options, "--group-by", "dataset")["groups"]
    assert [group["name"] for group in groups] == ["A", "B"]
    assert groups[1]["srcc"] == pytest.approx(stats.spearmanr(SCORES[12:], MOS[12:]).statistic)


def test_published_results_are_attributed_to_their_paper(run_evaluate, write_scores):
    path = write_scores("WPC.csv", pcqm=-SCORES, content=np.repeat(["bag", "cake", "ship"], 8))
    text = run_evaluate(path, "--score-column", "pcqm", "--by", "content", "--format", "markdown")
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if "|" in line]
    assert ["Content", "pcqm", "pcqm (paper)"] in rows
    assert ["bag", f"{stats.spearmanr(SCORES[:8], MOS[:8]).statistic:.4f}", "0.5955"] in rows
    assert any(row[0] == "pcqm" and row[-4:] == ["0.5504", "0.4409", "0.6162", "17.9027"] for row in rows)
    assert "not measured here (Chen et al., Table I)" in text
    unimplemented = text.partition("Other methods, not run here")[2]
    assert "ResSCNN" in unimplemented and "gc-pcqa" not in unimplemented and "graphsim" not in unimplemented


def test_every_format_escapes_names(run_evaluate, write_scores, tmp_path):
    arguments = write_scores(**{SPECIAL_NAMES[2]: SCORES}), "--score-column", SPECIAL_NAMES[2], "--by", "content"
    assert r"a\|b\<i\>" in run_evaluate(*arguments, "--format", "markdown")
    run_evaluate(*arguments, "-o", tmp_path / "out.tex", "--plots", tmp_path, "--plot-format", "svg")
    assert r"50\%\_\textbackslash{}x\&\$y\textasciicircum{}\$" in (tmp_path / "out.tex").read_text()
    assert sorted(plot.stem for plot in tmp_path.glob("*.svg")) == ["folds", "scatter", "spread"]
    rows = list(csv.DictReader(run_evaluate(*arguments, "--format", "csv").splitlines()))
    assert [row["subset"] for row in rows if row["scope"] == "content"] == ["'=1+1", *SPECIAL_NAMES[1:]]
    assert float(rows[0]["srcc"]) == pytest.approx(stats.spearmanr(SCORES, MOS).statistic)


@pytest.mark.parametrize(
    ("overrides", "options", "expected_status", "pattern"),
    [
        ({"mos": None}, [], 1, "no column.* mos"),
        ({"score": None}, [], 1, "no column.* score"),
        ({"score": None, "path": range(24)}, [], 2, "score its clouds with -m"),
        ({"score": [3] * 24}, [], 1, "scores are constant"),
        ({"mos": [3] * 24}, [], 1, "ratings are constant"),
        ({"mos": [1, "", 2]}, [], 1, "line 3: .*(rating|mos)"),
        ({"mos": [1, 2]}, [], 1, "at least 3 rows"),
        ({"path": ["a", "b", "a"]}, [], 1, "repeated|duplicate"),
        ({}, ["--folds", "4"], 1, "too few contents for 4 folds"),
        ({"content": None}, ["--folds", "2"], 1, "no column named content"),
        ({}, ["--where", "content=cup"], 2, "no row .*content.*cup"),
        ({}, ["--where", "content"], 2, "COLUMN=VALUE"),
        ({}, ["--lower-is-better", "mos"], 2, "is mos; expected a score column"),
        ({}, ["--by", "viewer"], 2, "--by.*viewer"),
        ({}, ["--epochs", "2"], 2, "requires --train"),
    ],
)
def test_error_names_the_invalid_input(run_evaluate, write_scores, overrides, options, expected_status, pattern):
    assert re.search(pattern, run_evaluate(write_scores(**overrides), *options, expected_status=expected_status))


@pytest.mark.parametrize("option", ["-o", "--predictions"])
def test_output_cannot_overwrite_the_table(run_evaluate, write_scores, option):
    original = (path := write_scores()).read_bytes()
    assert "is an input" in run_evaluate(path, option, path, expected_status=2)
    assert path.read_bytes() == original


def test_labels_that_differ_in_case_or_spacing_are_one(get_report, write_scores):
    path = write_scores(distortion=["COLOUR NOISE", "colour  noise ", "blur"] * 8)
    assert set(get_report(path)["methods"][0]["by_distortion"]) == {"COLOUR NOISE", "blur"}
