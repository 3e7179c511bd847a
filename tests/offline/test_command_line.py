"""Flags, variables, exit codes and what reaches the terminal."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import exporter, programs
from tests.harness.objects import ZONE, node, pod
from tests.offline.kit.cli import audit, file_flags, run
from tests.offline.kit.dumps import kube_dump
from tests.offline.kit.recordings import KUBE_LOG, VOLCANO_JSON
from tests.offline.kit.shapes import bystander, refused, taint

N = node("n")
GRAVEST = {
    "nothing": [N, pod("p", cpu=64)],
    "info": [N, pod("p", node="n", nodeSelector={ZONE: "a"})],
    "warning": [N, pod("p", node="gone")],
    "error": [N, refused(pod("p"))],
}


@pytest.mark.parametrize(
    ("flags", "failing"),
    [
        ([], ["warning", "error"]),
        (["--fail-on=error"], ["error"]),
        (["--fail-on", "info"], ["info", "warning", "error"]),
    ],
    ids=str,
)
def test_the_exit_code_is_1_from_the_level_of_fail_on(flags, failing):
    codes = {level: run("audit", *flags, cluster=cluster).code for level, cluster in GRAVEST.items()}

    assert codes == {level: int(level in failing) for level in GRAVEST}


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("audti", 'Did you mean "audit"'),
        ("audit --colour", "--colour"),
        ("audit --fail-on fatal", "--fail-on"),
        ("audit -o yaml", '"table", "json"'),
        ("audit --grace soon", "such as 500ms"),
        ("audit --interval 0s", "above 0"),
        ("audit --volcano exec:Not/A/Pod", "exec:NAMESPACE/POD"),
        ("audit --karpenter process:1x", "karpenter cannot be read by"),
        ("capture", "FOLDER"),
    ],
)
def test_a_mistake_is_exit_2_and_one_line(words, named):
    result = run(*words.split(), cluster=KUBE_LOG.cluster)

    assert named in result.complaint
    assert result.out == ""


class TestNamespace:
    CLUSTER = (N, pod("p", node="gone", namespace="a"), pod("q", cpu=64, namespace="b"))

    @pytest.mark.parametrize(
        ("flags", "code", "findings", "waiting"),
        [
            ("-n a", 1, ["node_gone a/p on gone"], []),
            ("--namespace=b", 0, [], ["b/q"]),
            ("-n b -A", 1, ["node_gone a/p on gone"], ["b/q"]),
        ],
    )
    def test_it_narrows_findings_pods_and_the_exit_code(self, flags, code, findings, waiting):
        result = audit([*self.CLUSTER], *flags.split())

        assert (result.code, result.findings, [*result.waiting]) == (code, findings, waiting)

    def test_nodes_and_whatever_blocks_its_pods_concern_every_namespace(self):
        starved = refused(pod("p", cpu=3, namespace="a"))
        dump = kube_dump(N, node("gone", cpu=1), starved, pod("ghost", cpu=3, node="n", namespace="b"))

        assert audit([N, starved], "-n", "a", kube_scheduler=dump).findings == [
            "node_ghost gone",
            "pod_ghost b/ghost on n",
            "pod_starved a/p",
        ]


class TestVariables:
    def test_they_stand_in_for_flags(self, monkeypatch):
        expected = VOLCANO_JSON.audit()
        monkeypatch.setenv("SCHEDRIFT_CLUSTER_FILE", str(VOLCANO_JSON.cluster))
        monkeypatch.setenv("SCHEDRIFT_VOLCANO", str(VOLCANO_JSON.dump))
        monkeypatch.setenv("SCHEDRIFT_VOLCANO_NODE_SELECTOR", "train:true")
        monkeypatch.setenv("SCHEDRIFT_OUTPUT", "json")

        assert run("audit").json == expected.json

    def test_a_flag_wins(self, monkeypatch):
        monkeypatch.setenv("SCHEDRIFT_FAIL_ON", "error")

        assert audit(GRAVEST["warning"]).code == 0
        assert audit(GRAVEST["warning"], "--fail-on=warning").code == 1

    def test_a_bad_value_names_its_variable(self, monkeypatch):
        monkeypatch.setenv("SCHEDRIFT_DUMP_INTERVAL", "often")

        assert "SCHEDRIFT_DUMP_INTERVAL" in audit(GRAVEST["nothing"]).complaint


@pytest.mark.parametrize(
    ("program", "usage"), [("schedrift", "schedrift audit"), ("kubectl-schedrift", "kubectl schedrift audit")]
)
def test_usage_says_what_the_user_typed(program, usage, monkeypatch):
    monkeypatch.setattr(sys, "argv", [f"/usr/local/bin/{program}"])

    assert run("audit", "--help").out.startswith(f"Usage: {usage} ")


def test_the_plugin_is_installed_beside_the_command():
    plugin = Path(sys.executable).with_name("kubectl-schedrift")

    assert subprocess.check_output([plugin, "--help"], text=True).startswith("Usage: kubectl schedrift ")


class TestCompletion:
    def test_bash_completes_commands_flags_and_values(self):
        ask = 'ask() { COMP_WORDS=(schedrift "$@"); COMP_CWORD=$#; _schedrift; echo "${COMPREPLY[@]}"; }'
        script = f"{run('completion', 'bash').out}\n{ask}\nask exp; ask audit --fail; ask audit --fail-on w"

        said = subprocess.run([programs.system("bash")], input=script, capture_output=True, text=True)

        assert said.stdout.split() == ["explain", "--fail-on", "warning"]

    @pytest.mark.parametrize(
        ("shell", "mark"), [("zsh", "#compdef schedrift"), ("fish", "complete -c schedrift")]
    )
    def test_other_shells_get_their_own_script(self, shell, mark):
        script = run("completion", shell).out

        assert mark in script
        assert "fail-on" in script


class TestTextFromTheCluster:
    HOSTILE = "\x1b]0;owned\x07\x9b2J\r\n[red]:smile:\u202e"
    SHOWN = r"\x1b]0;owned\x07\x9b2J\r\n[red]:smile:\u202e"
    CLUSTER = (
        node(HOSTILE, taints=[taint(HOSTILE)]),
        refused(pod(HOSTILE, scheduler=HOSTILE), HOSTILE),
        pod("gated", schedulingGates=[{"name": HOSTILE}]),
        pod("orphan", node=f"{HOSTILE}!", scheduler=HOSTILE),
    )

    @pytest.mark.parametrize("command", ["audit", "explain"])
    def test_escapes_and_markup_stay_text_on_a_terminal(self, command, monkeypatch):
        monkeypatch.setenv("FORCE_COLOR", "1")
        monkeypatch.setenv("TERM", "xterm")

        out = run(command, cluster=[*self.CLUSTER]).out

        plain = re.sub(r"\x1b\[[\d;]*m", "", out)
        assert plain != out
        assert self.SHOWN in plain
        assert plain.replace("\n", "").isprintable()

    def test_so_they_do_in_an_error(self):
        assert self.SHOWN in audit([N, pod(self.HOSTILE, cpu="lots")]).complaint

    def test_json_gives_them_back_as_they_were(self):
        result = audit([*self.CLUSTER])

        assert "\x1b" not in result.out
        assert [*result.waiting] == [self.HOSTILE]

    def test_a_name_in_a_remedy_is_quoted_for_the_shell(self):
        remedy = audit([N, refused(pod("p; reboot"))]).finding("pod_starved")["remedy"]

        assert "`kubectl describe pod -n default 'p; reboot'`" in remedy

    def test_any_letter_can_be_printed_in_any_locale(self, tmp_path):
        flags = file_flags(tmp_path, cluster=[N, pod("größe", cpu=64)])

        result = exporter.run("audit", "-o", "json", *flags, env={"PYTHONIOENCODING": "ascii"})

        assert json.loads(result.stdout)["unschedulable"][0]["pod"] == "default/größe"


def test_a_reader_that_has_left_causes_no_traceback():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        result = subprocess.run(
            [*exporter.SCHEDRIFT, "audit", "-o", "json", *KUBE_LOG.argv], stdout=pipe, stderr=subprocess.PIPE
        )

    assert (result.returncode, result.stderr) == (141, b"")


class TestTable:
    def test_gaps_come_first_then_the_gravest_finding_and_last_what_was_checked(self):
        out = run("audit", **VOLCANO_JSON.inputs()).out

        lines = [" ".join(line.split()) for line in out.splitlines() if line]
        assert lines[0].startswith("Note: volcano: Its node selector is not known")
        assert lines[2] == (
            "error volcano pod_ghost 3 CPUs counted on gpu-c for default/batch-0, which no longer exists. "
            "It blocks default/starved-0. [1]"
        )
        gentle = "Mend it with `schedrift heal --apply`."
        assert f"[1] {gentle} If that fails: Restart volcano: delete the leader's pod." in lines
        assert lines[-1] == "2 errors, 4 warnings. Checked 5 nodes, 8 pods and the cache of volcano (json)."

    def test_a_flood_is_counted_and_not_listed(self):
        dump = kube_dump(N, *(node(f"gone-{number}") for number in range(100)))

        out = run("audit", cluster=[N, bystander()], kube_scheduler=dump).out

        assert out.count("node_ghost") == 10
        assert "and 90 more" in out
