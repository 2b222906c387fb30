from zslkit.reporting.plots import *  # noqa: F403
