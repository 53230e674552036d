"""Read cells with pyarrow and run scikit-learn's TruncatedSVD: svd.py INPUT RANK."""

import sys

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

table = pq.read_table(sys.argv[1])
cells = table["row"].to_numpy(), table["col"].to_numpy()
X = sparse.csr_array((np.ones(len(table), np.float32), cells))
TruncatedSVD(int(sys.argv[2]), random_state=0).fit_transform(X)
