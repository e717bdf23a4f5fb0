"""The stages, wired together; and the Python API."""

STAGES = ("ingest", "cohort", "text", "labelling", "estimation")
