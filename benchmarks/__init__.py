"""Measurements. Each prints a table, with its alternatives run side by side."""
