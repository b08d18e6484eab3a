import re

from pcqa.report.table import format_table
from tests.report.helpers import make_outcome


def test_table_shows_interval_losses_warning_and_viewing_condition():
    _, row, _, legend = "".join(format_table([make_outcome("a.ply", 51.26)])).splitlines()
    cells = ["a.ply", "default", "51.3", "40 to 60", "holes or outliers 21, sparsity 3", "warning: unusual"]
    assert re.split("  +", row) == cells
    assert re.match("default: 0 to 100, higher is better, .*1000 pixels, model 7", legend)


def test_table_states_the_question_and_points_to_inspect_only_if_sparsity_is_the_main_loss():
    outcome = make_outcome("a.ply", 51.26)
    assert "".join(format_table([outcome])).endswith("How would people rate this object?\n")
    outcome.results[0].details["losses"]["sparsity"] = 30
    assert re.search("sparsity is the main loss of default.*`pcqa inspect`", "".join(format_table([outcome])))
