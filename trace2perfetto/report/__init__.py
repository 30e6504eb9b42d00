"""Totals, findings and differences, as Markdown or JSON."""
