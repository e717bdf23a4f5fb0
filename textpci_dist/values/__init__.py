"""Cells as people write them, read as numbers, labels and times. Nothing ambiguous is guessed."""
