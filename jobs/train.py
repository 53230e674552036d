"""`sparkbmf train` for spark-submit, with the same arguments."""

import sys

from sparkbmf.cli.main import main

main(["train", *sys.argv[1:]])
