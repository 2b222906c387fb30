"""From image files to feature rows."""
