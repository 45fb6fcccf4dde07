"""`python -m mrjs`, which is the same as `mrjs`."""

import sys

from mrjs.cli import main

if __name__ == "__main__":
    sys.exit(main())
