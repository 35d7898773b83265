"""The commands and their options."""

from typing import Any

import click

from fastproto import __version__
from fastproto._condensing import METHODS
from fastproto._editing import EDITORS
from fastproto.cli import options


def _run(**given: Any) -> int:
    from fastproto.cli import jobs  # not at the top: `--help` should not wait for DuckDB

    return jobs.run(str(click.get_current_context().command.name), given)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="fastproto")
def fastproto() -> None:
    """Shrink a labelled table to the rows that a nearest-neighbour classifier needs.

    Reads CSV, TSV (gzipped too), Parquet, .npy and .npz. For example:

    \b
      fastproto condense towns.csv --label country -o kept.csv --report report.html
    """


@fastproto.command()
@options.labelled_data
@click.option(
    "--method", type=options.one_of(*METHODS), help="Default: stolp; fcnn with --scheduler."
)
@click.option("--edit", type=options.one_of(*EDITORS), help="Remove noise first, with this editor.")
@click.option("--prune", is_flag=True, help="Then remove every prototype that can go.")
@click.option(
    "--max-risk",
    type=click.FloatRange(0),
    metavar="W",
    help="For stolp: set riskier rows aside as noise.",
)
@click.option(
    "--tolerance",
    type=options.fraction,
    metavar="SHARE",
    help="Stop once at most this share of the rows is misclassified, such as 1%.",
)
@options.results
@options.columns
@click.option(
    "--checkpoint",
    type=options.OUTPUT,
    metavar="FILE",
    help="Save progress here; the same command resumes from it.",
)
@options.memory_limit
@options.scheduler
@options.running
def condense(**given: Any) -> int:
    """Keep enough rows to classify every row correctly."""
    return _run(**given)


@fastproto.command()
@options.labelled_data
@click.option(
    "--size", type=options.size, metavar="N|P%", required=True, help="The most rows to keep."
)
@click.option(
    "--min-per-class", type=click.IntRange(1), metavar="N", help="Protect the rare classes."
)
@click.option("--class-weight", type=options.one_of("balanced"), help="Count every class the same.")
@options.seed
@options.results
@options.columns
@options.running
def select(**given: Any) -> int:
    """Keep a given number of rows, the most useful first."""
    return _run(**given)


@fastproto.command()
@options.labelled_data
@click.option("--method", type=options.one_of(*EDITORS), default="wilson", show_default=True)
@click.option("-k", "--k", type=click.IntRange(1), metavar="N", help="Neighbours in a vote.")
@options.seed
@options.results
@options.columns
@options.scheduler
@options.running
def edit(**given: Any) -> int:
    """Drop the rows that their neighbours outvote."""
    return _run(**given)


@fastproto.command()
@options.labelled_data
@click.argument("kept", type=options.INPUT)
@options.output("The misclassified rows, or their numbers (.npy).")
@options.columns
@options.memory_limit
@options.scheduler
@options.running
def verify(**given: Any) -> int:
    """Check that the rows in KEPT classify all of DATA correctly.

    Give the --metric, --scale and columns that KEPT was made with. The exit status is 1 if a
    row is misclassified, conflicts aside.
    """
    return _run(**given)


@fastproto.command()
@click.argument("saved", metavar="MODEL", type=options.INPUT)
@click.argument("data", type=options.INPUT)
@options.output("The rows with a column `predicted`, or the labels alone (.npy).", required=True)
@options.columns
@options.running
def predict(**given: Any) -> int:
    """Label new rows with a model saved by --model."""
    return _run(**given)
