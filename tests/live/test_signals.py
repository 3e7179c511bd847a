"""A signal can stall or kill a scheduler, so schedrift sends few, and only to the right process."""

import time

from tests.harness.exporter import run
from tests.live.observer import until
from tests.live.scenes import signalling_volcano
from tests.live.stand_ins.volcano import FakeVolcano


def test_a_process_that_is_not_the_scheduler_is_never_signalled(plane, batch, serve):
    bystander = FakeVolcano(plane, name="postgres")

    exporter = serve(*signalling_volcano(bystander))
    until(lambda: exporter.up("volcano"), 0)
    audit = run("audit", f"--kubeconfig={plane.kubeconfig}", *signalling_volcano(bystander))
    exporter.wait_for_audits(10)

    assert bystander.signals == []
    assert audit.returncode == 2
    assert "postgres" in audit.stdout + audit.stderr


def test_one_scheduler_is_not_signalled_in_place_of_another(plane, batch):
    volcano = FakeVolcano(plane)

    flags = f"--kube-scheduler=process:{volcano.pid}", f"--kube-scheduler.log={volcano.log_file}"
    audit = run("audit", f"--kubeconfig={plane.kubeconfig}", *flags)

    assert (audit.returncode, volcano.signals) == (2, [])


def test_the_pause_after_a_dump_is_ten_times_what_it_took(plane, batch, serve):
    volcano = FakeVolcano(plane)
    volcano.on_signal("dump", takes=0.3)

    serve(*signalling_volcano(volcano), "--dump-interval=100ms")
    until(lambda: len(volcano.signals) > 1)

    assert volcano.times_of("SIGUSR1")[1] - volcano.times_of("done")[0] >= 10 * 0.3


def test_a_healthy_scheduler_is_left_alone_between_dumps(plane, batch, serve):
    volcano = FakeVolcano(plane)

    exporter = serve(*signalling_volcano(volcano), "--dump-interval=1h").wait_until_clean("volcano")
    exporter.wait_for_audits(10)

    assert volcano.signals == ["SIGUSR1"]
    assert volcano.dump_files == []


def test_a_scheduler_that_cannot_write_its_dump_is_asked_for_its_log_from_then_on(plane, batch, serve):
    volcano = FakeVolcano(plane)
    volcano.on_signal("only log")

    serve(f"--volcano=process:{volcano.pid}", f"--volcano.log={volcano.log_file}", "--dump-interval=1s")

    until(lambda: volcano.signals[:3], ["SIGUSR1", "SIGUSR2", "SIGUSR2"])


def test_a_scheduler_that_has_only_just_started_is_not_signalled(plane, batch, serve, sandbox):
    exporter = serve("--volcano=process:vc-scheduler", "--volcano.dump=json", within=sandbox)
    until(lambda: exporter.up("volcano"), 0)

    born = time.monotonic()
    volcano = FakeVolcano(plane, within=sandbox)
    exporter.wait_until_clean("volcano")

    # The kernel keeps a process's start in whole ticks, and its boot time in whole seconds.
    assert volcano.times_of("SIGUSR1")[0] - born > 2


def test_a_scheduler_that_did_not_survive_a_signal_gets_no_more(plane, batch, serve, sandbox):
    volcano = FakeVolcano(plane, within=sandbox)
    volcano.on_signal("crash")
    exporter = serve("--volcano=process:vc-scheduler", "--volcano.dump=json", within=sandbox)
    until(lambda: volcano.running, False)

    volcano.on_signal("dump")
    volcano.start()
    exporter.wait_for_audits(20)

    assert volcano.signals == ["SIGUSR1"]
    assert exporter.up("volcano") == 0
    assert "signal" in exporter.source("volcano")["error"]
    assert exporter.kinds_ever_found() == set()
