"""What operators see of a running service. None of it names a student."""
