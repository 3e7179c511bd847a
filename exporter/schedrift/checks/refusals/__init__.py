"""The refusals of users' own pods, as evidence of what a cache holds. No I/O."""
