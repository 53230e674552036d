"""`sparkbmf generate` for spark-submit, with the same arguments."""

import sys

from sparkbmf.cli.main import main

main(["generate", *sys.argv[1:]])
