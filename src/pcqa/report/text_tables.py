"""A title, tables and notes as plain text, Markdown or LaTeX. User-supplied names are escaped."""

import re
from collections.abc import Callable
from dataclasses import dataclass

FORMAT_BY_EXTENSION = {".md": "markdown", ".tex": "latex", ".csv": "csv", ".json": "json", ".txt": "table"}
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    text_column_count: int = 1
    """The number of leading columns that hold text. The others hold numbers."""


def render_tables(title: str, tables: list[Table], notes: list[str], output_format: str) -> str:
    """`output_format` is table, markdown or latex."""
    render = {"table": _render_plain_text, "markdown": _render_markdown, "latex": _render_latex}[output_format]
    return "\n\n".join(filter(None, render(title, tables, notes))) + "\n"


def _render_plain_text(title: str, tables: list[Table], notes: list[str]) -> list[str]:
    blocks = [_replace_unprintable(title)]
    for table in tables:
        lines = ("  ".join(row).rstrip() for row in _align_cells(table, _replace_unprintable))
        blocks.append("\n".join([_replace_unprintable(table.title), *lines]))
    return [*blocks, "\n".join(map(_replace_unprintable, notes))]


def _render_markdown(title: str, tables: list[Table], notes: list[str]) -> list[str]:
    blocks = [f"## {_escape_markdown(title)}"]
    for table in tables:
        header, *rows = _align_cells(table, _escape_markdown)
        separator = [
            "-" * len(cell) if column < table.text_column_count else "-" * (len(cell) - 1) + ":"
            for column, cell in enumerate(header)
        ]
        lines = (f"| {' | '.join(row)} |" for row in (header, separator, *rows))
        blocks += [f"### {_escape_markdown(table.title)}", "\n".join(lines)]
    return [*blocks, "\n".join(f"- {_escape_markdown(note)}" for note in notes)]


def _render_latex(title: str, tables: list[Table], notes: list[str]) -> list[str]:
    blocks = []
    for table in tables:
        header, *rows = (" & ".join(row) + r" \\" for row in _align_cells(table, _escape_latex))
        alignments = ("l" * table.text_column_count).ljust(len(table.header), "r")
        caption = rf"\caption{{{_escape_latex(f'{title}. {table.title}.')}}}"
        body = [rf"\begin{{tabular}}{{{alignments}}}", r"\hline", header, r"\hline", *rows, r"\hline"]
        blocks.append("\n".join([r"\begin{table*}", r"\centering", caption, *body, r"\end{tabular}", r"\end{table*}"]))
    return [*blocks, *map(_escape_latex, notes)]


def _align_cells(table: Table, escape: Callable[[str], str]) -> list[list[str]]:
    """Return the header and the rows, escaped and padded to equal column widths."""
    rows = [[escape(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust if column < table.text_column_count else str.rjust for column in range(len(widths))]
    return [[pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)] for row in rows]


def _replace_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _escape_markdown(text: str) -> str:
    # A bracket starts a link only before a parenthesis, so the brackets of intervals stay unescaped.
    return re.sub(r"([\\`*_|<>&~$]|\](?=\())", r"\\\1", _replace_unprintable(text))


def _escape_latex(text: str) -> str:
    return _replace_unprintable(text).translate(_LATEX_ESCAPES)
