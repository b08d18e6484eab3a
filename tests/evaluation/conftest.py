import csv
import json
import sys

import pytest

from pcqa import cli


@pytest.fixture
def run_evaluate(monkeypatch, capsys):
    """Run `pcqa evaluate` in this process. Return stdout, or stderr if `expected_status` is not 0."""

    def run_command(*arguments, expected_status=0):
        monkeypatch.setattr(sys, "argv", ["pcqa", "evaluate", "--resamples", "20", *map(str, arguments)])
        try:
            status = cli.main()
        except SystemExit as error:
            status = error.code
        stdout, stderr = capsys.readouterr()
        assert (status or 0) == expected_status, stderr
        return stderr if expected_status else stdout

    return run_command


@pytest.fixture
def get_report(run_evaluate):
    """Run `pcqa evaluate --format json`, and parse its output as strict JSON."""
    return lambda *arguments: json.loads(run_evaluate(*arguments, "--format", "json"), parse_constant=pytest.fail)


@pytest.fixture
def write_csv(tmp_path):
    def write_rows(file_name, rows):
        with open(tmp_path / file_name, "w", newline="") as stream:
            csv.writer(stream).writerows(rows)
        return tmp_path / file_name

    return write_rows
