"""Faults under a stream of simulated answers, and a verifier that shares no state with it."""
