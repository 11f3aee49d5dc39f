"""What a teacher asks of a model: what to ask next, why, what to study, and how a class stands."""
