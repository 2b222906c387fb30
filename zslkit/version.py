"""The release. It is apart from `zslkit`'s own names, which import everything."""

VERSION = "0.3.0"
