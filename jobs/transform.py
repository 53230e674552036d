"""`sparkbmf transform` for spark-submit, with the same arguments."""

import sys

from sparkbmf.cli.main import main

main(["transform", *sys.argv[1:]])
