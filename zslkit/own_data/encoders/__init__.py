"""Pretrained networks that turn images and sentences into vectors, and their cache."""
