"""The studies on real features behind docs/results.md. Run them with `make results`."""
