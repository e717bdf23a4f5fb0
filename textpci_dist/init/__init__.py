"""`textpci init`: a study file drafted from the user's tables. It fills in facts, and leaves decisions open."""
