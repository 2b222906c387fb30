"""Gradient descent: the one loop, and what the methods with networks share."""
