"""Names that were released here. Their work is done in `schedrift.sources`."""
