"""Tables for a terminal, a spreadsheet, Markdown, LaTeX and a page. Names stay text in each."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from derain.evaluation.report.results import Comparison
from derain.evaluation.report.tables import Cell, Column, Table, columns_of
from derain.files import staged
lazy from derain.pages import write_page

_NAME_WIDTH, _FIGURE_WIDTH, _UNLIMITED = 16, 8, 1000  # characters
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[*"}  # options, after a row's end
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$"}
)


def print_table(comparison: Comparison) -> None:
    """On a narrow terminal, titles and names are folded, but never figures."""
    table, console = Table.of(comparison), Console()
    shown = rich.table.Table(box=rich.box.SIMPLE, padding=(0, 0, 0, 1), pad_edge=False)
    shown.add_column(table.corner, overflow="fold")
    for column in table.columns:
        title = column.title.replace(" ", "\n") if console.is_terminal else column.title
        shown.add_column(title, justify="right", no_wrap=True)
    for name, figures in table.rows:
        cells = (Text(text, "bold" if is_best else "") for text, is_best in table.cells(figures))
        shown.add_row(Text(name), *cells)
    least = _NAME_WIDTH + _FIGURE_WIDTH * len(table.columns)
    console.width = max(console.width, least) if console.is_terminal else _UNLIMITED
    console.print(shown)


def write_csv(comparison: Comparison, path: Path) -> None:
    """Every clip's figures, unrounded. With several methods, the first column names the method."""
    several = len(comparison.reports) > 1
    reports = comparison.with_baseline if several else comparison.reports
    fields = ["method", "clip"] if several else ["clip"]
    fields += [column.key for column in columns_of(reports)]
    if reports[0].lpips_backbone:
        fields.append("lpips_backbone")
    text = io.StringIO()
    writer = csv.DictWriter(text, fields, extrasaction="ignore")
    writer.writeheader()
    for report in reports:
        shared = {"method": _no_formula(report.scored), "lpips_backbone": report.lpips_backbone}
        for name, figures in Table.of_clips(report).rows:
            writer.writerow({**shared, "clip": _no_formula(name), **figures})
    _write(path, text.getvalue(), "utf-8-sig")  # the byte order mark makes Excel read it as UTF-8


def write_markdown(comparison: Comparison, path: Path) -> None:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)

    head, *body = _grid(comparison, escape, "**{}**")
    rows = [head, [":--", *["--:"] * (len(head) - 1)], *body]
    _write(path, "".join(f"| {' | '.join(row)} |\n" for row in rows))


def write_latex(comparison: Comparison, path: Path) -> None:
    """A `tabular` to `\\input`, which needs no package."""
    grid = _grid(comparison, lambda text: text.translate(_LATEX), r"\textbf{{{}}}")
    head, *body = (" & ".join(row) + r" \\" for row in grid)
    begin = rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}"
    lines = [begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"]
    _write(path, "\n".join(lines) + "\n")


def write_html(comparison: Comparison, path: Path) -> None:
    first = comparison.reports[0]
    write_page(
        path,
        "scores.html",
        title=first.dataset,
        protocol=first.protocol,
        summary=Table.of_methods(comparison),
        reports=[(report, Table.of_clips(report)) for report in comparison.reports],
        columns={column.key: column for column in columns_of(comparison.with_baseline)},
    )


def _grid(comparison: Comparison, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """As in the paper, compared methods are the columns, and the metrics are the rows."""

    def title(column: Column) -> Cell:
        return Cell(f"{column.title} {column.arrow}", False)

    def text(cell: Cell) -> str:
        escaped = escape(" ".join(cell.text.split()))
        return bold.format(escaped) if cell.is_best else escaped

    table = Table.of(comparison)
    rows = [[Cell(table.corner, False), *map(title, table.columns)]]
    rows += [[Cell(name, False), *table.cells(figures)] for name, figures in table.rows]
    lines = zip(*rows, strict=True) if table.rivals else rows
    return [[text(cell) for cell in line] for line in lines]


def _no_formula(name: str) -> str:
    return f"'{name}" if name.startswith(_FORMULA_STARTS) else name


def _write(path: Path, text: str, encoding: str = "utf-8") -> None:
    with staged(path) as scratch:
        scratch.write_bytes(text.encode(encoding, "replace"))  # a name need not be valid Unicode
