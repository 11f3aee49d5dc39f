"""What a teacher writes: the tree of topics, competencies and items, with its keys."""
