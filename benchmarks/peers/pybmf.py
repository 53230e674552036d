"""Time one PyBMF fit: pybmf.py MATRIX.npz asso|mebf RANK TAU CUTOFF. Prints the seconds last."""

import os
import signal
import sys
import time
from contextlib import suppress

os.environ["MPLBACKEND"] = "Agg"

from PyBMF.models import MEBF, Asso
from scipy import sparse

path, method, rank, tau, cutoff = sys.argv[1:]
model = Asso(tau=float(tau), k=int(rank)) if method == "asso" else MEBF(k=int(rank), t=float(tau))
model.show_matrix = lambda *_, **__: None
X = sparse.csr_matrix(sparse.load_npz(path), dtype=float)


def give_up(*_):
    print(f"\n{cutoff}", flush=True)
    os._exit(0)


signal.signal(signal.SIGALRM, give_up)
signal.alarm(int(cutoff))
started = time.perf_counter()
with suppress(TypeError):  # how it ends when it finds no further pattern
    model.fit(X, task="reconstruction", save_model=False, show_logs=False, show_result=False)
print(f"\n{time.perf_counter() - started}")
