"""Who is in the study, which of their notes precede treatment, and which stream each note feeds."""
