"""Results, turned into the files that users pass on."""
