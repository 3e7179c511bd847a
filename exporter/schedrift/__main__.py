import sys

from schedrift.cli import main

sys.exit(main())
