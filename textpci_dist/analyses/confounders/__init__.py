"""Confounder discovery after Zeng et al. (2022): the term matrix, selection, and hazard ratios."""
