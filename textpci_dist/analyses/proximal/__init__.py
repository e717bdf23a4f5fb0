"""Proximal causal inference: the two-stage estimator, its diagnostics and its verdict."""
