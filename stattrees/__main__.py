import sys

from stattrees.cli import main

sys.exit(main())
