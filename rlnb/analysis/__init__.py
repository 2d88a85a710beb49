"""Runs as data: records, their grouping, statistics and tables. Nothing here draws."""
