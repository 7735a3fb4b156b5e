"""`python -m growboost.cli` is the `growboost` command."""

import sys

from growboost.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
