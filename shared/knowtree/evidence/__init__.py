"""A student's evidence: its stored record, which events stand, and how they are marked."""
