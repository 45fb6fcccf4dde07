"""A job as typed, validated data."""
