"""`sparkbmf factorize` for spark-submit, with the same arguments."""

import sys

from sparkbmf.cli.main import main

main(["factorize", *sys.argv[1:]])
