"""The study file, as frozen and validated settings."""
