"""`sparkbmf nmf` for spark-submit, with the same arguments."""

import sys

from sparkbmf.cli.main import main

main(["nmf", *sys.argv[1:]])
