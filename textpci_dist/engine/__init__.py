"""The only importer of Ray: map over shards, over a pool of models, and over seeds."""
