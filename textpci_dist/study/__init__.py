"""The study file, as frozen and validated settings."""

STAGES = ("ingest", "cohort", "text", "labelling", "estimation")
