"""`sparkbmf report` for spark-submit, with the same arguments."""

import sys

from sparkbmf.cli.main import main

main(["report", *sys.argv[1:]])
