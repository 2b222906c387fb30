"""Datasets that the kit makes up, so that everything runs with no download."""
