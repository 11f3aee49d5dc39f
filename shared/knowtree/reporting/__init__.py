"""What an exam reports: scores, progress, and the standing of groups of any size."""
