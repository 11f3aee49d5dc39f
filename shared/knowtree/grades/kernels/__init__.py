"""The compiled parts of the grade forecast."""
