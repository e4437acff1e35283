"""`canary`, and `python -m canary_sqlite`: this process becomes the command."""

import os
import sys

from ._command import command_path


def main() -> None:
    os.execv(command_path(), ["canary", *sys.argv[1:]])


if __name__ == "__main__":
    main()
