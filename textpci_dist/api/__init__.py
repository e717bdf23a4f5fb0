"""The functions that users call. Each takes the one path of `pipeline`."""
