"""Today's code against what earlier releases wrote, served and imported."""
