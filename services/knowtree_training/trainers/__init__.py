"""What runs in a job's own process. It reads, and stores a candidate; it publishes nothing."""
