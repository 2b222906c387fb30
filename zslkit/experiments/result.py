from zslkit.protocol.result import *  # noqa: F403
