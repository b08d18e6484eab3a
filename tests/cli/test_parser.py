"""The parser accepts what version 0.1.0 did, and docs/commands.md describes it."""

import json
import re
import shlex
from pathlib import Path

import click
import pytest

from pcqa.cli import COMMANDS, create_parser

PARSER = create_parser()
# Every command line in the manual of 0.1.0, and others that use the remaining options, with the values that its
# parser gave. Values that are None or empty lists are omitted.
RELEASED = json.loads(Path(__file__).with_name("released_command_lines.json").read_text())
CLICK_LINES = [line for line in RELEASED if not line.startswith("pc-error")]


@pytest.fixture(autouse=True)
def existing_paths(tmp_path, monkeypatch):
    """`pcqa dataset` checks these while parsing."""
    (tmp_path / "CORPUS").mkdir()
    (tmp_path / "PATH").touch()
    monkeypatch.chdir(tmp_path)


def parse_arguments(name, *arguments):
    command = PARSER.commands[name]
    values = command.make_context(name, list(arguments)).params
    assigned = [parameter for parameter in command.params if values.get(parameter.name) not in (None, ())]
    return json.loads(json.dumps({max(p.opts, key=len): values[p.name] for p in assigned}, default=str))


def get_options(name):
    """Return the command's options by each of their flags."""
    options = [parameter for parameter in PARSER.commands[name].params if isinstance(parameter, click.Option)]
    return {flag: option for option in options for flag in option.opts + option.secondary_opts}


@pytest.mark.parametrize("line", RELEASED)
def test_released_command_line_gives_the_same_values(line):
    assert parse_arguments(*shlex.split(line)) == RELEASED[line]


def test_long_option_accepts_an_equals_sign():
    for line in CLICK_LINES:
        name, *arguments = shlex.split(line)
        options, remaining = get_options(name), iter(arguments)
        flags = {flag for flag, option in options.items() if flag.startswith("--") and not option.is_flag}
        joined = [f"{argument}={next(remaining)}" if argument in flags else argument for argument in remaining]
        assert parse_arguments(name, *joined) == RELEASED[line]


@pytest.mark.parametrize("name", COMMANDS)
def test_abbreviated_option_is_rejected(name):
    options = get_options(name)
    for prefix in {flag[:-1] for flag in options if flag.startswith("--")} - options.keys():
        with pytest.raises(click.NoSuchOption):
            parse_arguments(name, prefix, "1")


@pytest.mark.parametrize("name", COMMANDS)
def test_command_reference_names_exactly_the_options(name, run):
    page = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()
    section = page.split(f"## `pcqa {name}`\n")[1].split("\n## ")[0]
    documented = set(re.findall(r"`(--?[a-zA-Z][\w-]*)", section)) - {"--help"}
    if name == "pc-error":
        documented -= {"--name", "-x"}
        assert documented == set(re.findall(r" (--?[a-zA-Z]+)", run(name, "--help").stdout))
    else:
        assert documented == set(get_options(name))
