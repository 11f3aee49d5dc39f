"""The events that platforms send, and the replies that they get."""
