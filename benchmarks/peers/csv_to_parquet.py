"""pyarrow's own conversion: csv_to_parquet.py INPUT OUTPUT."""

import sys

from pyarrow import csv, parquet

parquet.write_table(csv.read_csv(sys.argv[1]), sys.argv[2])
