import sys

from trace2perfetto.cli import main

sys.exit(main())
