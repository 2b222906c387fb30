from zslkit.reporting.tsne import *  # noqa: F403
