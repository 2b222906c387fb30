"""From a name or a folder to a `Dataset`, whichever layout its files have."""
