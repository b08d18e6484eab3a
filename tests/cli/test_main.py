"""The entry point: help, version and exit statuses."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

import pcqa
from pcqa.cli import COMMANDS, create_parser


def invoke_command(*arguments):
    return CliRunner().invoke(create_parser(), arguments, catch_exceptions=False)


def test_version_is_printed(run):
    completed = run("--version")
    assert (completed.returncode, completed.stdout) == (0, f"pcqa {pcqa.__version__}\n")


def test_help_lists_the_commands_in_order_and_imports_no_large_library():
    command = [sys.executable, "-X", "importtime", "-m", "pcqa", "--help"]
    completed = subprocess.run(command, capture_output=True, text=True, check=True)
    assert [line.split()[0] for line in completed.stdout.split("Commands:\n")[1].splitlines()] == list(COMMANDS)
    imported = {line.rpartition("|")[2].strip() for line in completed.stderr.splitlines()}
    assert "click" in imported and not imported & {"numpy", "pydantic", "rich"}


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_command_prints_its_help(name, flag):
    result = invoke_command(name, flag)
    assert result.exit_code == 0 and result.stdout.startswith("Usage: ")


@pytest.mark.parametrize(
    "line",
    [
        "",
        "unknown",
        "--vers",
        "score",
        "score a --up w",
        "score a --seed -1",
        "render a --size 15",
        "degrade a -o b",
        "degrade a snap",
        "dataset missing -o b",
        "evaluate a --folds 1",
    ],
)
def test_parse_error_exits_with_2(line):
    assert invoke_command(*line.split()).exit_code == 2


def test_keyboard_interrupt_exits_with_130(monkeypatch):
    def raise_interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("pcqa.batch.inputs.expand_paths", raise_interrupt)
    assert invoke_command("info", "a.ply").exit_code == 130
