"""All that reads users' files, or puts a model to use on them. The experiments need none of it."""
