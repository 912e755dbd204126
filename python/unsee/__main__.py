"""The `unsee` command."""

import signal
import sys

from . import _native


def main() -> int:
    # Ctrl-C ends the process at once, as it does the Rust program. Outputs appear whole or not at all.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
