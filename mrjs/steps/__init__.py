"""What tasks do: a job's steps as stages, and stages strung into legs between shuffles."""
