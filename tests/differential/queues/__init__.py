"""Random queues and jobs on the real Kueue or KAI, which then judges what each waiting job is told."""
