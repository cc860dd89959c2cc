"""A report as tables, advice and a page."""
