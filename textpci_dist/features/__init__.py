"""What is measured of each patient from the notes, on the engine and through the store."""
