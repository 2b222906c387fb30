"""Which runs exist, and where they are computed. Nothing here draws."""
