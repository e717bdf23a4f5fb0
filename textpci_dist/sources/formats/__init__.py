"""Each kind of table file, as a header and batches of unparsed cells."""
