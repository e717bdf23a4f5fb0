"""Asking a language model whether a patient's notes suggest a condition. Nothing here needs Ray."""
