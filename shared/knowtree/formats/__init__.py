"""Users' files and other systems' standards, read into the models' own types."""
