"""The one reader and the one writer of tables, and the meaning of their cells."""
