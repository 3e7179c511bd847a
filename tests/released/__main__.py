"""Runs the whole test suite of the release against today's code. Arguments go to pytest."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.released.checkout import unpack

# These hold the product to the release's manual, its exact list of series, its advice or a wrong result.
OUTDATED = (
    "tests/test_docs.py",
    "tests/offline/test_command_line.py::TestTable::test_gaps_come_first",
    "tests/page/test_served.py::test_saved_files_from_drift_to_a_lost_exporter",
    "tests/live/test_pending.py::test_every_reason_is_0_before_the_first_pod_waits_and_after_the_last",
    "tests/offline/test_server.py::test_the_routes_over_a_recording",
    "tests/offline/test_waiting.py::test_what_volcano_wrote_on_a_pod_tells_why_it_waits[a failed",
    "tests/offline/test_explain.py::test_the_other_verdicts[unknown]",
    "tests/offline/test_fit.py::test_volumes[near an attach limit]",
    "tests/page/test_bounds.py::test_5000_drifting_nodes_and_5000_waiting_pods",
    "tests/page/test_content.py::test_text_from_the_cluster_stays_text",
    # This expects a refusal of what is now read.
    "tests/offline/test_bad_files.py::TestNothingToRead::test_a_folder[cluster]",
    # These forbid asking for what the release's chart does not grant.
    "tests/deploy/test_end_to_end.py::test_a_lost_deletion_pages_fills_the_dashboards_and_resolves",
    "tests/deploy/test_end_to_end.py::test_the_exporter_takes_every_flag_and_file",
)

with tempfile.TemporaryDirectory() as folder:
    shutil.rmtree(unpack(Path(folder)) / "exporter")
    skipped = [f"--deselect={test}" for test in OUTDATED]
    sys.exit(subprocess.call([sys.executable, "-m", "pytest", *skipped, *sys.argv[1:]], cwd=folder))
