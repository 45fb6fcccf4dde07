"""The embedded engines, and the one runtime that both of them run."""
