from zslkit.reporting.claims import *  # noqa: F403
