"""The user's files, read as unparsed tables and as shards of notes."""
