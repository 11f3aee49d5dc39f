"""The training service: runs jobs, and keeps the registry of what they make."""
