"""Keeps students' beliefs current in memory, and reads them. It does no I/O."""
