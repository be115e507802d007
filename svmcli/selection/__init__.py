"""Judging models on held-out rows: folds, calibration and the search of `svm tune`."""
