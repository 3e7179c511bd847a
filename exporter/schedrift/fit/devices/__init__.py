"""Dynamic resource allocation: which devices there are, who has them, and whether a claim can be met."""
