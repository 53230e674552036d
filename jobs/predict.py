"""`sparkbmf predict` for spark-submit, with the same arguments."""

import sys

from sparkbmf.cli.main import main

main(["predict", *sys.argv[1:]])
