"""The `fastproto` command: a table in, a smaller table and a report out.

`commands` declares the options and hands them to `jobs`, which is imported only then, so that
`--help` is quick. A job opens a `Source` (`tables`, `delimited`, `lines`, `arrays`), turns it
into a `Dataset`, calls the library, and passes the result to `writing`, `summary` and `report`.
"""

import atexit
import gc
import io
import sys
from collections.abc import Sequence

from fastproto._extras import needs

FAILED = 2  # 1 is `verify` saying no, as with diff and grep.
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    atexit.register(gc.freeze)  # Python's last collection would take a tenth of a second
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _dispatch(arguments)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError as error:
        return _fail(_as_options(str(error)) or "out of memory")
    except (ValueError, TypeError, ModuleNotFoundError) as error:
        return _fail(error)


def _dispatch(arguments: Sequence[str] | None) -> int:
    with needs("cli"):
        import click

    from fastproto.cli.commands import fastproto

    try:
        return fastproto.main(arguments, "fastproto", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return FAILED
    except click.ClickException as error:
        return _fail(error.format_message())
    except click.Abort:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED


def _as_options(advice: str) -> str:
    """The library's advice on memory, in the command's own words."""
    for theirs, ours in (
        ("memory_limit", "--memory-limit"),
        ("method='fcnn'", "--method fcnn"),
        ("fastproto.dask", "--scheduler"),
    ):
        advice = advice.replace(theirs, ours)
    return advice


def _fail(reason: object) -> int:
    print(f"Error: {reason}", file=sys.stderr)
    return FAILED
