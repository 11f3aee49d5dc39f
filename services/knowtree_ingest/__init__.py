"""Checks evidence and courses, and appends them to the log."""
