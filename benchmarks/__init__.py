"""Time mrjs against its peers on one server: `make bench`."""
