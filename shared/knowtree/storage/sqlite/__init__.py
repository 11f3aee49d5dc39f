"""The embedded server's log and store, in one SQLite file."""
