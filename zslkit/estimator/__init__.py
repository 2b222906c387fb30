"""The contract of a method: its stages, scaling, class folds, calibration and model file."""
