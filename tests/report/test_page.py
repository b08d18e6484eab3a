"""The report in Chromium. The tests share one browser, so they are in one file."""

import base64
import csv
import io
import math

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import pcqa
from pcqa.batch import Gate, Outcome
from pcqa.core.result import Result, make_undefined_result
from pcqa.render.palette import QUALITY_COLOURS
from pcqa.report import budget
from pcqa.report.page import write_report
from tests.batch.helpers import write_sweep
from tests.report.helpers import make_outcome, make_preview, make_sphere

MARKUP_NAME = '</script><!--<img src=x onerror="document.title=1">{{7*7}}.ply'
FORMULA_NAME = '=HYPERLINK("x"),\n.ply'
WORST, BEST, BACKGROUND = QUALITY_COLOURS[0], QUALITY_COLOURS[-1], (238, 241, 245)
SCORES = np.random.default_rng(0).uniform((1, 0), (99, 1), (600, 2))
GATE = Gate(["default", "d1-mse"], under=["default=3"], over=["d1-mse=0.98"])
WITHOUT_WEBGL = """const getContext = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (type) { return type === "2d" ? getContext.call(this, type) : null; };
"""


def make_error_result(score, metric="d1-mse"):
    return Result(score, metric=metric, higher_is_better=False)


@pytest.fixture(scope="module")
def batch_report(tmp_path_factory):
    """600 files, with room for the previews of a few."""
    preview = make_preview(pcqa.PointCloud(make_sphere(300)), {"default": np.zeros(300), "d1-mse": np.zeros(300)})
    outcomes = [make_outcome(f"scan{index}.ply", score) for index, score in enumerate(SCORES[:, 0])]
    for index, outcome in enumerate(outcomes):
        outcome.results.append(make_error_result(SCORES[index, 1]))
        outcome.results[0].details["losses"]["sparsity"] = 30 if index % 100 == 0 else 3
        outcome.preview, outcome.point_count = preview, 1000 + index
    path = tmp_path_factory.mktemp("batch") / "page.html"
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(budget, "MAX_PREVIEW_BYTES", 20_000)
        write_report(path, [*outcomes, Outcome("empty.ply", error="empty.ply: the file is empty")], gate=GATE)
    return path


@pytest.fixture(scope="module")
def sphere_report(tmp_path_factory):
    """A green sphere at a survey offset. `default` flags a small patch at its back, and `d1-mse` nothing."""
    xyz = make_sphere(6000)
    back = np.array([-0.45, -0.35, -1]) / np.linalg.norm([0.45, 0.35, 1])
    maps = {"default": np.where(xyz @ back > 0.99, 0, 100), "d1-mse": np.zeros(len(xyz))}
    cloud = pcqa.PointCloud(xyz + np.array([6e5, 5.4e6, 300]), np.full(xyz.shape, (0, 255, 0), np.uint8))
    outcome = make_outcome("scans/with/a/long/path/" + "sphere" * 12 + ".ply", 2)
    outcome.results.append(make_error_result(0))
    outcome.preview, outcome.point_count = make_preview(cloud, maps), len(cloud)
    path = tmp_path_factory.mktemp("sphere") / "page.html"
    write_report(path, [outcome, make_outcome("other.ply", 80)], gate=GATE)
    return path


def list_names(page):
    return page.locator("#rows button").all_text_contents()


def name_scans(indices):
    return [f"scan{index}.ply" for index in indices]


def read_canvas(canvas):
    url = canvas.evaluate("canvas => canvas.toDataURL()")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB"), int)


def read_view(page):
    return read_canvas(page.locator("#view[aria-busy=false]"))


def find_colour(image, colour):
    """Return the rows and columns of the pixels that have `colour`, with any shading."""
    directions = image / np.linalg.norm(image, axis=2, keepdims=True)
    return np.argwhere(np.abs(directions - colour / np.linalg.norm(colour)).max(axis=2) < 0.02)


def download_rows(page):
    with page.expect_download() as download:
        page.click("#download")
    with open(download.value.path(), newline="") as stream:
        return list(csv.DictReader(stream))


def copy_paths(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("#copy")
    expect(page.locator("#export-status")).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()").splitlines()


def test_failures_come_first_and_thresholds_causes_and_bins_filter_the_list(open_page, batch_report):
    page = open_page(batch_report)
    is_failure = (SCORES[:, 0] < 3) | (SCORES[:, 1] > 0.98)
    order = np.lexsort((SCORES[:, 0], ~is_failure))
    assert list_names(page) == ["empty.ply", *name_scans(order[:49])]
    assert page.text_content("#headline") == f"{is_failure.sum() + 1} of 601 files rejected"
    assert "--fail-under default=3 --fail-over d1-mse=0.98" in page.text_content("#gate")
    assert page.locator("#histogram .threshold").text_content() == "fail under 3"
    assert page.locator("#histogram .axis-title").all_text_contents() == [
        "default (higher is better)",
        "number of files",
    ]
    assert page.locator("#rows tr").nth(1).locator(".bar").all_text_contents() == [
        "holes or outliers\N{MINUS SIGN}21",
        "sparsity\N{MINUS SIGN}3",
    ]
    assert page.locator("#frame-chart").count() == 0

    page.click("#bin-2")
    assert sorted(list_names(page)) == sorted(name_scans(np.flatnonzero(SCORES[:, 0] // 5 == 2)))
    page.click("#clear-filters")
    page.select_option("#cause", "main:sparsity")
    assert sorted(list_names(page)) == name_scans(range(0, 600, 100))
    page.select_option("#cause", "")

    page.locator("#chosen-thresholds input").first.fill("20")
    is_failure |= SCORES[:, 0] < 20
    rejected = np.lexsort((SCORES[:, 0], ~is_failure))[: is_failure.sum()]
    assert copy_paths(page) == ["empty.ply", *name_scans(rejected)]
    error, *records = download_rows(page)
    assert (error["verdict"], error["error"]) == ("error", "the file is empty")
    assert [(record["verdict"], int(record["points"]), float(record["d1-mse"])) for record in records] == [
        ("fail", 1000 + index, SCORES[index, 1]) for index in rejected
    ]


def test_back_restores_the_controls_with_the_rows_and_closes_the_dialog(open_page, batch_report):
    page = open_page(batch_report)
    page.select_option("#metric", "d1-mse")
    page.fill("#search", "SCAN1")
    page.click("[id='sort-metric:d1-mse']")
    page.click("[id='sort-metric:d1-mse']")
    page.click("#next")
    expected = [name for name in name_scans(np.argsort(SCORES[:, 1])) if name.startswith("scan1")][50:100]
    assert list_names(page) == expected
    page.locator("#rows button").first.click()
    expect(page.locator("#no-preview")).to_contain_text("the rejected and the worst files first")
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    page.goto("about:blank")
    page.go_back()
    assert list_names(page) == expected
    assert [page.input_value(selector) for selector in ("#metric", "#search")] == ["d1-mse", "SCAN1"]
    assert page.locator("#chosen-thresholds input").last.input_value() == "0.98"
    assert page.text_content("#histogram h3") == "Histogram of d1-mse"


def test_names_errors_and_warnings_stay_text(open_page, tmp_path):
    scored = make_outcome(FORMULA_NAME, 50)
    scored.results[0].warnings = ["@" + MARKUP_NAME]
    scored.results[0].details[MARKUP_NAME] = MARKUP_NAME
    write_report(tmp_path / "page.html", [Outcome(MARKUP_NAME, error="+" + MARKUP_NAME), scored])
    page = open_page(tmp_path / "page.html", "#sort=?&page=9&metric=?&bin=99&show=constructor&cause=?&file=99")
    escaped = FORMULA_NAME.replace("\n", "\\n")
    assert list_names(page) == [MARKUP_NAME, escaped]
    assert copy_paths(page) == [MARKUP_NAME, f"./{escaped}"]
    assert [(row["path"], row["error"], row["warnings"]) for row in download_rows(page)] == [
        (MARKUP_NAME, f"'+{MARKUP_NAME}", ""),
        (f"'{escaped}", "", f"'@{MARKUP_NAME}"),
    ]
    page.locator("#rows button").last.click()
    assert page.text_content("#detail-results").count(MARKUP_NAME) == 3
    assert page.locator("img").count() == 0
    assert "without pictures=True" in page.text_content("#no-preview")


def test_verdicts_agree_with_the_gate_and_frames_without_a_finite_score_are_marked(open_page, tmp_path):
    results = [Result(score) for score in (30, 29.99999, math.inf, 33, 34, math.nan)]
    results += [make_undefined_result("not a survey", is_applicable=False), Result(-math.inf)]
    for result in results:
        result.metric = "d1-psnr"
    outcomes = [Outcome(f"frame_{index}.ply", [result]) for index, result in enumerate(results)]
    gate = Gate(["d1-psnr"], under=["30"])
    write_report(tmp_path / "page.html", [*outcomes, Outcome("frame_8.ply", error="empty")], gate=gate)
    page = open_page(tmp_path / "page.html", "#sort=file")
    verdicts = page.locator("#rows .verdict").all_text_contents()
    assert verdicts == ["pass", "fail", "pass", "pass", "pass", "fail", "", "fail", "error"]
    assert [verdict == "fail" for verdict in verdicts[:-1]] == [bool(gate.list_breaches(item)) for item in outcomes]
    assert "d1-psnr 29.99999 is below 30" in page.text_content("#rows")
    assert "Not drawn: 2 infinite, 2 undefined, 1 not scored" in page.text_content("#histogram")
    assert "9 frames, ✕ 3 without a score, ∞ 2 infinite" in page.text_content("#frame-chart")
    assert [letter for letter in page.get_attribute("#frame-chart path", "d") if letter.isalpha()] == list("MLML")


@pytest.mark.parametrize("startup_script", ["", WITHOUT_WEBGL], ids=["webgl", "fallback"])
def test_keyboard_alone_finds_a_fault_at_the_back(open_page, sphere_report, startup_script):
    page = open_page(sphere_report, startup_script=startup_script)

    def press_on(element_id, *keys, tab="Tab"):
        for _ in range(40):
            if page.evaluate("document.activeElement.id") == element_id:
                break
            page.keyboard.press(tab)
        assert page.evaluate("document.activeElement.id") == element_id
        for key in keys:
            page.keyboard.press(key)

    press_on("file-0", "Enter")
    image = read_view(page)
    centre = np.array(image.shape[:2]) / 2
    assert page.is_visible("#no-webgl") == bool(startup_script)
    assert find_colour(image, WORST).mean(axis=0) == pytest.approx(centre, abs=5)
    assert page.locator(".ramp-labels span").all_text_contents() == ["0 worst", "50", "100 best"]
    press_on("view", *["ArrowRight"] * 3)
    assert find_colour(read_view(page), WORST).mean(axis=0)[1] < centre[1] - 50
    press_on("view", "0", "-")
    assert len(find_colour(read_view(page), BEST)) / len(find_colour(image, BEST)) == pytest.approx(0.64, abs=0.05)
    press_on("hidden-faults", "Space")
    assert len(find_colour(read_view(page), WORST)) < len(find_colour(image, WORST)) / 4

    press_on("section-axis", "ArrowDown", tab="Shift+Tab")
    radii = np.linalg.norm(find_colour(read_view(page), BEST) - centre, axis=1)
    assert radii.min() > 0.9 * radii.max()  # a ring
    press_on("find-worst", "Enter")
    read_view(page)
    assert float(page.text_content("#section-position-text").removeprefix("x = ")) == pytest.approx(599999.6, abs=0.15)
    page.keyboard.press("Escape")
    expect(page.locator("#file-0")).to_be_focused()


def test_narrow_screen_has_no_overflow_and_maps_follow_the_metric(open_page, sphere_report):
    page = open_page(sphere_report, startup_script=WITHOUT_WEBGL, width=390)
    page.evaluate("document.querySelectorAll('details').forEach((panel) => panel.open = true)")
    page.locator("#file-0").scroll_into_view_if_needed()
    assert len(find_colour(read_canvas(page.get_by_label("The map of default")), WORST))
    page.select_option("#metric", "d1-mse")
    page.locator("#file-0").scroll_into_view_if_needed()
    thumbnail = read_canvas(page.get_by_label("The map of d1-mse"))
    assert len(find_colour(thumbnail, BEST)) > thumbnail[..., 0].size / 2 and not len(find_colour(thumbnail, WORST))
    page.tap("#file-0")
    image = read_view(page)
    overflows = "elements => elements.map((element) => element.scrollWidth - element.clientWidth)"
    assert page.locator("html, dialog").evaluate_all(overflows) == [0, 0]

    page.locator("#view").scroll_into_view_if_needed()
    box, session = page.locator("#view").bounding_box(), page.context.new_cdp_session(page)
    for kind, offsets in ("touchStart", [0]), ("touchMove", [40]), ("touchEnd", []):
        points = [{"x": box["x"] + 100 + offset, "y": box["y"] + 100} for offset in offsets]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert find_colour(read_view(page), WORST)[:, 1].mean() < find_colour(image, WORST)[:, 1].mean() - 50
    page.select_option("#colouring", "")
    assert len(find_colour(read_view(page), (0, 255, 0))) > image[..., 0].size / 2


def test_command_passes_its_gate_and_previews_to_the_page(run, open_page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sweep = write_sweep()
    run("score", "clouds", "-r", "original.ply", "-m", "d1-mse", "--report", "page.html", "--fail-over", 1, "-j", 1)
    page = open_page(tmp_path / "page.html")
    assert list_names(page) == list(sweep)[::-1]
    assert page.locator("#rows .verdict").all_text_contents() == ["fail"] * 2 + ["pass"] * 4
    expect(page.locator("#rows canvas")).to_have_count(12)
    # Every point has the same error, which is beyond the end of the scale.
    thumbnail = read_canvas(page.get_by_label("The map of d1-mse").first)
    assert len(find_colour(thumbnail, WORST)) == (thumbnail != BACKGROUND).any(axis=2).sum() > 0
    assert page.locator("#frame-chart").count() == 0


@pytest.mark.parametrize("outcomes", [[], [Outcome("a.ply", error="a.ply: the file is empty")]])
def test_report_without_scores_opens(open_page, tmp_path, outcomes):
    write_report(tmp_path / "page.html", outcomes)
    cells = open_page(tmp_path / "page.html").locator("#rows td").all_text_contents()
    assert cells == ["error", "a.plythe file is empty"] * len(outcomes)
