"""Compiled inference. Nothing here allocates: callers pass in every array."""
