"""The labels, annotations and taints on whatever schedrift writes to a cluster."""

from schedrift.model.node import Taint

PROBE_LABEL = "schedrift/probe"
STAND_IN_LABEL = "schedrift/stand-in"
# No scheduler has this name, so none tries a stand-in.
STAND_IN_SCHEDULER = "schedrift-stand-in"
TOUCH_ANNOTATION = "schedrift/touched"
# As a label, this finds an interrupted fence. As an annotation, it says how to undo it.
FENCE = "schedrift/fence"
FENCE_TAINT = Taint(FENCE, "", "NoSchedule")
