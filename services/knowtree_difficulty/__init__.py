"""The difficulty service: predicts from text, and gives published items their priors."""
