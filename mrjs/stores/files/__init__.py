"""Files, pipes and the standard streams."""
