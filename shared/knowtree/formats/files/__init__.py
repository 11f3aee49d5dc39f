"""The files that users bring: courses, answers, labels and models."""
