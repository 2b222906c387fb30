"""Readers of the tables that users save, and of the plain folder that holds them."""
