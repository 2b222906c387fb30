"""Tables of results. Each file fills a `Table`, which writes all the formats."""
