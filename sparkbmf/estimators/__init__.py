"""Estimators in scikit-learn's conventions, on the in-process engine."""
