"""Results on standard output, laid out for people: lines, tables and facts."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import typer

from papertag.cli.terminal import escape, make_console
from papertag.errors import format_count


def show_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def show_line(text: str = "", style: str | None = None) -> None:
    make_console().print(escape(text), style=style)


def show_table(title: str, rows: Sequence[Mapping[str, str]]) -> None:
    """Show a table with names in its first column and numbers in the others.

    The keys of the first row are the headings.
    """
    from rich import box
    from rich.table import Table

    name_heading, *number_headings = rows[0]
    table = Table(name_heading, box=box.SIMPLE_HEAD, show_edge=False)
    for heading in number_headings:
        table.add_column(heading, justify="right")
    for row in rows:
        table.add_row(*map(escape, row.values()))
    show_line(title, "bold")
    console = make_console()
    console.width = 10_000  # a long line is better than a number cut short
    console.print(table, "")


def show_facts(facts: Mapping[str, Any]) -> None:
    """Show each name with its value beside it."""
    from rich.table import Column, Table

    table = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in facts.items():
        table.add_row(escape(name.replace("_", " ")), escape(_format_fact(value)))
    make_console().print(table)


def _format_fact(value: Any) -> str:
    match value:
        case None:
            return "none"
        case bool():
            return "yes" if value else "no"
        case dict():
            return "\n".join(f"{name}={setting}" for name, setting in value.items()) or "none"
        case list() | tuple():
            return ", ".join(map(str, value)) or "none"
    return str(value)


def format_source(venue: str | None, year: int | None, paper_id: str) -> str:
    """The line under a paper's title, such as "Nature, 2020, id 7"."""
    return ", ".join(str(part) for part in (venue, year, f"id {paper_id}") if part)


def show_held_out(results: Mapping[str, Any] | None) -> None:
    """Show a model's precision on its held-out papers, and what each kind of metadata added."""
    if not results:
        return
    papers = format_count(results["papers"], "held-out paper")
    show_line(f"\nOn {papers}, P@1 is {results['P@1']:.4f} and P@5 is {results['P@5']:.4f}.\n")
    added = {kind: gains for kind, gains in results["added"].items() if gains["papers"]}
    show_breakdown("What the metadata added there", "Field", added, "+.4f")


def show_breakdown(
    title: str, heading: str, groups: Mapping[Any, Mapping[str, float]], number_format: str = ".4f"
) -> None:
    """Show a row for each group of papers, with its metrics and its count of "papers"."""
    rows = []
    for group, metrics in groups.items():
        row = {heading: str(group)}
        for name, value in metrics.items():
            if name != "papers":
                row[name] = format(value, number_format)
        row["Papers"] = f"{metrics['papers']:,}"
        rows.append(row)
    if rows:
        show_table(title, rows)
