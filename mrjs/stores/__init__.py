"""Collections and files: split, read, stage, publish."""
