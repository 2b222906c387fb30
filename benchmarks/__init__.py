"""Timings of the kit beside plain PyTorch. Run `python -m benchmarks --help`."""
