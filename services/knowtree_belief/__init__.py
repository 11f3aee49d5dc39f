"""Keeps each student's belief current, and answers queries on it."""
