"""Datasets: the type, one reader per format, the built-in set and the download."""
