"""Today's code against what releases stored, and against the names that their manuals show."""
