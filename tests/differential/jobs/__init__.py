"""schedrift's answers on waiting jobs, held against what the real Volcano then does."""
