"""The options that several commands share, and the types of their values."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fastproto._validation import METRICS, check_bytes

INPUT = click.Path(exists=True, path_type=Path)
OUTPUT = click.Path(readable=False, path_type=Path)

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def one_of(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


def fraction(text: str) -> float:
    """5% or 0.05."""
    digits = text.strip().replace(",", ".")
    try:
        value = float(digits.removesuffix("%") + "e-2" if digits.endswith("%") else digits)
    except ValueError:
        value = -1
    if not 0 <= value < 1:
        raise click.BadParameter(f"{text!r} is not a share below 100%, such as 5% or 0.05.")
    return value


def size(text: str) -> int | float:
    """A count of rows, or a share of them."""
    whole = re.fullmatch(r"\d+|[1-9]\d{0,2}(,\d{3})+", text.strip())
    try:
        value = int(whole[0].replace(",", "")) if whole else fraction(text)
    except click.BadParameter:
        value = 0
    if not value:
        raise click.BadParameter(
            f"{text!r} is neither a count, such as 500, nor a share below 100%, such as 5%."
        )
    return value


def reject_rule(text: str) -> str | float:
    if text.lower() == "diameter":
        return "diameter"
    if not (value := fraction(text)):
        raise click.BadParameter("the quantile must be above 0.")
    return value


def byte_count(text: str) -> int | None:
    try:
        return check_bytes("it", text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise click.BadParameter(
            f"{name!r} is not a known encoding; try cp1252 or utf-16."
        ) from None
    return name


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def output(what: str, required: bool = False) -> Decorator:
    return click.option("-o", "--output", type=OUTPUT, metavar="FILE", required=required, help=what)


columns = together(
    click.option(
        "--features",
        multiple=True,
        metavar="A,B",
        help="Measure these columns. Default: all that hold numbers.",
    ),
    click.option("--ignore", multiple=True, metavar="A,B", help="Do not measure these columns."),
    click.option(
        "--drop-incomplete", is_flag=True, help="Leave out rows with an empty or unreadable cell."
    ),
    click.option(
        "--encoding", type=encoding, metavar="NAME", help="Of text files. Default: Unicode."
    ),
    click.option("--decimal", type=one_of("point", "comma"), help="Where a file leaves it open."),
    click.option("--no-header", is_flag=True, help="The columns are column1, column2 and so on."),
)

labelled_data = together(
    click.argument("data", type=INPUT),
    click.option("--label", metavar="COLUMN", help="The column that holds each row's class."),
    click.option("--labels", type=INPUT, metavar="FILE", help="Or a file that holds the classes."),
    click.option("--metric", type=one_of(*METRICS), default="euclidean", show_default=True),
    click.option(
        "--scale",
        type=one_of("none", "standard", "minmax"),
        default="none",
        show_default=True,
        help="Put the columns on one scale before measuring.",
    ),
)

results = together(
    output("The kept rows (.csv, .tsv, .parquet, .npz) or their numbers (.npy)."),
    click.option("--audit", type=OUTPUT, metavar="FILE", help="Every row's fate and risk."),
    click.option("--report", type=OUTPUT, metavar="FILE", help="A self-contained .html page."),
    click.option("--plot", type=OUTPUT, metavar="FILE", help="A picture: .png, .svg or .pdf."),
    click.option("--model", type=OUTPUT, metavar="FILE", help="An .npz model for `predict`."),
    click.option(
        "--reject",
        type=reject_rule,
        metavar="0.95|diameter",
        help='Let the model answer "unknown" for rows far from their class.',
    ),
    click.option("--unknown-label", metavar="TEXT", help="What it answers then."),
)

seed = click.option(
    "--seed", "random_state", type=click.IntRange(0), metavar="N", default=0, show_default=True
)

memory_limit = click.option(
    "--memory-limit",
    type=byte_count,
    metavar="SIZE",
    help="Stream the data to stay within this, such as 4GB.",
)

scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Work on this Dask cluster; DATA must be Parquet."
)

running = together(
    click.option(
        "--jobs", "n_jobs", type=click.IntRange(1), metavar="N", help="Threads. Default: all cores."
    ),
    click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON."),
)
