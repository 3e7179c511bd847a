"""Why each job waits, who holds what it lacks, and what would start it."""
