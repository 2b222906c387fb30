"""The command line, and the notebook runner and report behind `zslkit reproduce`."""
