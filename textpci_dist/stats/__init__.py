"""Arrays in, small dataclasses out. Nothing here knows of patients or notes."""
