"""The stages, wired together; and the Python API."""
