"""Cleaning notes, and finding what they affirm."""
