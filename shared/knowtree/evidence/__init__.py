"""A student's evidence: which events stand, and the belief that follows from them."""
