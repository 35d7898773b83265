"""The message for a missing optional dependency."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into advice on installing `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is not installed. It comes with fastproto's {extra!r} extra: "
            f'run pip install ".[{extra}]" in your fastproto checkout.',
            name=error.name,
        ) from error
