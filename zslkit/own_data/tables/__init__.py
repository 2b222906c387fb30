"""Readers of the tables that users save."""
