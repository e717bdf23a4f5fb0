"""The analyses. Each folder holds its settings, estimators, checks and section of the report."""
