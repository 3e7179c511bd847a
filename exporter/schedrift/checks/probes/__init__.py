"""What to ask a scheduler about its nodes, and what a wrong answer means."""
