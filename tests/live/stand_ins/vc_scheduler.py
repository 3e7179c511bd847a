"""The process behind `FakeVolcano`: it answers two signals with the dumps that it finds in its home.

It runs under another name, outside the virtual environment, so it needs the standard library only.
"""

import json
import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path

HOME = Path(os.environ["VOLCANO_HOME"])


def note(event):
    with (HOME / "events").open("a") as events:
        print(event, time.monotonic(), file=events)


def header():
    return (
        time.strftime("I%m%d %H:%M:%S")
        + f".{time.time_ns() // 1000 % 10**6:06} {os.getpid():7} dumper.go:80] "
    )


def write(text, stream, manner):
    """Like the real one, it writes in place, so a reader can meet half a dump."""
    half = len(text) // 2
    stream.write(text[:half])
    stream.flush()
    if manner["does"] == "crash":
        os._exit(137)
    if manner["does"] == "hang":
        note("hung")
        while read_manner()["does"] == "hang":
            time.sleep(0.05)
    time.sleep(manner["takes"])
    note("done")
    stream.write(text[half:])
    stream.flush()


def read_manner():
    return json.loads((HOME / "manner").read_text())


def answer(signals):
    while number := signals.get():
        manner = read_manner()
        if manner["does"] == "stand by" or (manner["does"], number) == ("only log", signal.SIGUSR1):
            continue
        if number == signal.SIGUSR1:
            path = HOME / "dumps" / f"snapshot-{int(time.time())}.json"
            with path.open("w") as file:
                write((HOME / "json").read_text(), file, manner)
            print(f"{header()}Successfully dump info in scheduler cache to file {path}", flush=True)
        else:
            records = json.loads((HOME / "log").read_text())
            write("".join(f"{header()}{record}\n" for record in records), sys.stdout, manner)


def main():
    signals = queue.SimpleQueue()

    def receive(number, _frame):
        note(signal.Signals(number).name)
        signals.put(number)

    signal.signal(signal.SIGUSR1, receive)
    signal.signal(signal.SIGUSR2, receive)
    threading.Thread(target=answer, args=[signals], daemon=True).start()
    note("ready")
    while True:
        time.sleep(0.1)


if __name__ == "__main__":
    main()
