"""MIMIC-III, MIMIC-IV and OMOP, read as they are distributed."""
