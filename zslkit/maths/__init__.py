"""Divergences, losses and metrics: pure functions that know nothing of the rest of the kit."""
