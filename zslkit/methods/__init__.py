"""Estimators. They see arrays and class tables, never a dataset, a split or a test label."""
