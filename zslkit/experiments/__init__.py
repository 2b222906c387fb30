"""Running methods on datasets, keeping the runs, and turning them into tables and figures."""
