"""The cluster's side of the comparison: watched live, or read from saved files."""
