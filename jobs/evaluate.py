"""`sparkbmf evaluate` for spark-submit, with the same arguments."""

import sys

from sparkbmf.cli.main import main

main(["evaluate", *sys.argv[1:]])
