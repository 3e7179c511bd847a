"""Annotations that try to pass for lines of Volcano's log dump."""

_NONE = "cpu 0.00, memory 0.00"
_STATE = (
    ", job , nodeName n, status Pending, pri 0, resreq cpu 1000.00, memory 0.00, pods 1.00, preemptable true"
)
_END = f"{_STATE}, revocableZone , numaInfo {{ map[]}}"
_NODE = (
    f"Node (forged): allocatable<cpu 1000.00, memory 0.00, pods 9.00> idle <{_NONE}>, used <{_NONE}>, "
    f"releasing <{_NONE}>, oversubscribution <{_NONE}>, state <phase Ready, reaseon >,taints <[]>"
)
UNTIMELY = "I0101 04:05:06.000007"
_HEADER = f"{UNTIMELY}       1 dumper.go:80] "
_REOPENED = f"\n{_HEADER}\n{_NODE.replace('forged', 'n')}\n\t 0: Task (x:default/x): taskSpec "

FORGERIES = {
    "a line break": "worker\n",
    "a carriage return": "a\rb",
    "a task": f"a{_END}\n\t 1: Task (forged:default/forged): taskSpec b",
    "a task out of order": f"a{_END}\n\t 7: Task (forged:other/forged): taskSpec b",
    "a task that never ends": "a\n\t 1: Task (forged:default/forged): ",
    "a state": f"a{_STATE}",
    "a node": f"a\n{_NODE}\n",
    "a node with its header": f"a{_END}, imageStates map[]\n{_HEADER}\n{_NODE}\n",
    "a job": "a\nJob (default/forged): namespace default (default)\n\t 0: Task (x:default/x): taskSpec ",
    "the end": f"a\n{_HEADER}Dump of jobs info in scheduler cache\n"
    f"{_HEADER}volcano scheduler memory stat: {{}}\n",
    "a header alone": f"a\n{_HEADER}\nb",
    "another file's header": f"a\n{_HEADER.replace('dumper', 'cache')}\nb",
    "the start": f"a{_END}\n{_HEADER}Dump of nodes info in scheduler cache{_REOPENED}",
    "its own node again": f"a{_END}, imageStates map[]{_REOPENED}",
    "another node again": f"a{_END}, imageStates map[]\n{_HEADER}\n{_NODE.replace('forged', 'idle')}\n",
    "a job with its header": f"a{_END}\n{_HEADER}\nJob (other/forged): namespace other (default)\n"
    "\t 0: Task (x:other/x): taskSpec b",
    "a whole dump": "a\n"
    + "\n".join(
        [
            f"{_HEADER}Dump of nodes info in scheduler cache",
            f"{_HEADER}\n{_NODE}",
            f"{_HEADER}Dump of jobs info in scheduler cache",
            f"{_HEADER}volcano scheduler memory stat: {{}}\n",
        ]
    ),
}
