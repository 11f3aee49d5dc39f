"""Fits a course's parameters to answers and teacher labels."""
