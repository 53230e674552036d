"""Predicting labels from features: the factor classifier and GLOCAL."""
