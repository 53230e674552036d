"""Robust multi-graph NMF and its family. `fit.py` is the way in, and `solver.py` the loop."""
