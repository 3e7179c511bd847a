"""Would this pod fit that node, and if not why: kube-scheduler's default hard rules. No I/O."""
