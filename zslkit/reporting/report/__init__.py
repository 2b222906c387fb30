"""report.html, and the stored tables, figures and verdicts that it is built from."""
