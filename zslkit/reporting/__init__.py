"""From run records to tables, claims, figures and pages. Nothing here trains."""
