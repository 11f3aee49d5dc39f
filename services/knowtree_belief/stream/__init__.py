"""Follows the evidence topic into Redis, and publishes what changes to `mastery`."""
