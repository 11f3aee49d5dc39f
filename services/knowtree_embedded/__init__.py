"""Every service in one process, on SQLite."""
