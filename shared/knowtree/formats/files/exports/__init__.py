"""Other systems' exports, each a small mapping onto the columns of a plain table."""
