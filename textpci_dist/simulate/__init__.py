"""Synthetic patients and notes with a known truth."""
