"""The flags that several commands share."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]

METHODS = ["additive", "svc", "lssvc", "gaussian", "margin", "perceptron"]
LOSSES = ["squared_error", "poisson", "gamma"]


class ReadingOption(click.Option):
    """A flag that settles how a file is read."""


def _all(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _reading(flag: str, metavar: str | None, text: str, **settings: Any) -> Decorator:
    return click.option(flag, cls=ReadingOption, metavar=metavar, help=text, **settings)


def _tab(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    return "\t" if value in ("tab", "\\t") else value


def _row_numbers(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[int]:
    rows = [row.strip() for listed in given for row in listed.split(",")]
    if not all(row.isdecimal() and int(row) for row in rows):
        raise click.BadParameter("give row numbers from 1 up, with commas between, as in 2,3.")
    return list(map(int, rows))


files = _all(
    click.argument("files", nargs=-1, required=True, metavar="FILE..."),
    click.option(
        "--on",
        metavar="ID",
        multiple=True,
        help="Join several files on this id column. May be repeated.",
    ),
    click.option(
        "--nest",
        metavar="FILE",
        multiple=True,
        help="With --on, give each row its child rows from this file, as a customer's orders. "
        "May be repeated.",
    ),
    _reading("--labels", "COL", "Take this column as labels.", multiple=True),
    _reading("--numbers", "COL", "Take this column as numbers.", multiple=True),
    _reading("--sets", "COL[=SEP]", "Take this column as sets, split at SEP.", multiple=True),
    _reading(
        "--sequences", "COL[=SEP]", "Take it as sequences of letters or tokens.", multiple=True
    ),
    _reading(
        "--gap", "COL=TOKEN", "What stands for an unknown place in a sequence.", multiple=True
    ),
    _reading("--missing", "[COL=]CELL", "Treat this cell as missing.", multiple=True),
    _reading("--unreadable", "COL", "Treat its invalid SMILES as missing.", multiple=True),
    _reading("--keep", "[COL=]CELL", "Keep this text, such as NA, as a level.", multiple=True),
    _reading("--decimal", None, "The decimal mark.", type=click.Choice([".", ","])),
    _reading("--date-order", None, "Day or month first.", type=click.Choice(["dmy", "mdy"])),
    _reading("--last-year", "YEAR", "The latest year that two digits may stand for.", type=int),
    _reading("--separator", "CHAR", "What stands between cells, or 'tab'.", callback=_tab),
    _reading("--encoding", "NAME", "The text encoding, such as cp1250."),
    _reading("--header-row", "N", "The header's row; 0 for none.", type=click.IntRange(min=0)),
    _reading("--skip-rows", "N,N", "Leave these rows out.", multiple=True, callback=_row_numbers),
    _reading("--sheet", "NAME", "A workbook's sheet, by name or number."),
)
saved_model = click.argument("model", metavar="MODEL")
optional_model = click.option(
    "--model", metavar="MODEL", help="A saved network. By default one is fitted to the file."
)
output = click.option(
    "-o",
    "--output",
    metavar="OUT",
    help="Write a .csv, .tsv, .xlsx, .parquet or .jsonl file, not CSV to standard output.",
)
ignore = click.option(
    "--ignore", metavar="COL", multiple=True, help="Leave this column out. May be repeated."
)
related = _all(
    click.option(
        "--groups",
        metavar="COL",
        multiple=True,
        help="Rows that share this value belong together, as one patient's or one school's do. "
        "May be repeated.",
    ),
    click.option(
        "--time",
        metavar="COL",
        multiple=True,
        help="A date or a number. Rows that are near in it are alike.",
    ),
    click.option(
        "--links",
        metavar="COL=KEY",
        multiple=True,
        help="COL lists the KEY of other rows, which are alike, as in cites=paper.",
    ),
)
pretrained = click.option(
    "--pretrained",
    metavar="COL=MODEL",
    multiple=True,
    help="Compare this column's texts, proteins or images by a Hugging Face encoder, such as "
    "facebook/dinov2-small. Images' paths start at the table's folder. May be repeated.",
)
plan = _all(
    click.option(
        "--event",
        metavar="COL[=CODE]",
        help="Model survival: the target is a follow-up time, which ended in the event where COL "
        "is 1 or CODE, and was censored elsewhere.",
    ),
    click.option("--graph", metavar="GRAPH.json", help="The classes and relations to use."),
    click.option(
        "--method",
        type=click.Choice(METHODS, case_sensitive=False),
        metavar="NAME",
        help=f"One of {', '.join(METHODS)}. By default additive for a table with a target, "
        "and gaussian without one or with --time or --links.",
    ),
    ignore,
    related,
    pretrained,
    click.option("--weights", metavar="COL", help="A column of the rows' weights."),
    click.option(
        "--loss",
        type=click.Choice(LOSSES, case_sensitive=False),
        metavar="NAME",
        help=f"For a number, one of {', '.join(LOSSES)}. poisson suits counts, and gamma costs.",
    ),
    click.option(
        "--monotone",
        metavar="COL=up|down",
        multiple=True,
        help="The prediction, or the chance of the level that sorts last, only rises or only "
        "falls with this column. May be repeated.",
    ),
)
partial = click.option(
    "--partial", is_flag=True, help="Finish the set or sequence that the row holds in part."
)
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Do the work on the Dask cluster at this address."
)
