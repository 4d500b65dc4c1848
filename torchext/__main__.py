"""`python -m torchext`."""

import sys

from torchext.cli import main

if __name__ == "__main__":
    sys.exit(main())
