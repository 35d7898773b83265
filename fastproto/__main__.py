"""`python -m fastproto` is the `fastproto` command."""

import sys

from fastproto.cli import main

if __name__ == "__main__":
    sys.exit(main())
