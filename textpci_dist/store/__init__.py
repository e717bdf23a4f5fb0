"""Files wherever they lie, and the finished work that a run keeps in them."""
