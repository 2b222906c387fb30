"""The paths that the first release's notebooks import. The code is in other folders."""
