"""Readers of the benchmarks' own layouts."""
