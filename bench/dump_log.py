class DumpLog:
    """Counts kube-scheduler's dumps in its own log, from now on."""

    def __init__(self, scheduler):
        self.bytes = 0
        self._dumps = 0
        self._file = scheduler.log_file
        self._start = self._file.stat().st_size

    def count(self):
        with self._file.open("rb") as log:
            log.seek(self._start + self.bytes)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self.bytes += len(line)
                self._dumps += b"Dump of cached NodeInfo" in line
        return self._dumps
