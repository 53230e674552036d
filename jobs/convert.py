"""`sparkbmf convert` for spark-submit, with the same arguments."""

import sys

from sparkbmf.cli.main import main

main(["convert", *sys.argv[1:]])
