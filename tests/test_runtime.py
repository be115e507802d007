"""Counts threads, bytes and limits, with far more threads than this machine may have."""

import gc
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event, Lock

import pytest

from svmcli.cli import budget
from svmcli.errors import TooLargeError, notices
from svmcli.runtime import Control, Progress, available_cores, available_memory, limits, quietly
from svmcli.runtime.threads import _blas

PATIENCE = 20  # seconds, after which threads that never met fail the test


class Crowd:
    """Counts how many calls are inside at once."""

    def __init__(self):
        self.lock, self.now, self.most = Lock(), 0, 0

    def __call__(self, _):
        with self.lock:
            self.now += 1
            self.most = max(self.most, self.now)
        time.sleep(0.002)
        with self.lock:
            self.now -= 1


def blas_threads():
    return _blas().info()[0]["num_threads"]


def test_a_failed_job_stops_its_siblings_and_nothing_else():
    def job(number, control):
        if number == 1:
            raise ValueError("refused")
        while not control.expired:
            time.sleep(0.001)

    control = Control(threads=2, cancelled=(Event(),))
    with pytest.raises(ValueError, match="refused"):
        control.jobs(job, [0, 1])
    assert not control.expired


def test_jobs_keep_their_order_and_share_the_memory():
    def job(name, control):
        return name, control.bytes_allowed

    assert Control(threads=4, memory=1000).jobs(job, "ab") == [("a", 500), ("b", 500)]
    assert Control(threads=64).jobs(job, "abcd")[3] == ("d", available_memory() // 4)


def test_a_job_too_large_for_its_share_runs_alone():
    def job(needed, control):
        control.require_memory(needed, "This", "")
        return control.bytes_allowed

    control = Control(threads=64, memory=900)
    assert control.jobs(job, [100, 800, 300]) == [300, 900, 300]
    with pytest.raises(TooLargeError):
        control.jobs(job, [100, 901])


def test_five_folds_keep_sixty_threads_busy():
    meeting = Barrier(60, timeout=PATIENCE)
    started = Barrier(5, timeout=PATIENCE)

    def fold(_, control):
        started.wait()
        return control.share(lambda _: meeting.wait(), range(12))

    assert len(Control(threads=64).jobs(fold, range(5))) == 5


@pytest.mark.parametrize("last", [0, 4])
def test_finished_jobs_leave_every_thread_to_the_last(last):
    started, meeting = Barrier(5, timeout=PATIENCE), Barrier(64, timeout=PATIENCE)
    others_done = Event()

    def fold(number, control):
        started.wait()
        if number == last:
            others_done.wait(PATIENCE)
            time.sleep(0.2)
            return sorted(control.share(lambda _: meeting.wait(), range(64)))

    control = Control(threads=64, on_progress=lambda p: p.done == 4 and others_done.set())
    assert control.jobs(fold, range(5))[last] == list(range(64))


def test_nested_jobs_never_use_more_threads_than_allowed():
    crowd = Crowd()

    def fold(_, control):
        return control.jobs(lambda _, pair: pair.share(crowd, range(10)), range(6))

    Control(threads=8).jobs(fold, range(5))
    assert 1 < crowd.most <= 8


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        (
            "0::/pod/job",
            {
                "pod/memory.max": "5000000",
                "pod/job/memory.max": "max",
                "pod/cpu.max": "250000 100000",
                "pod/job/cpu.max": "max 100000",
            },
        ),
        (
            "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",  # mounted at the container's own
            {
                "memory/memory.limit_in_bytes": "5000000",
                "cpu/cpu.cfs_quota_us": "300000",
                "cpu/cpu.cfs_period_us": "100000",
                "cpu/docker/cpu.cfs_quota_us": "-1",
                "cpu/docker/cpu.cfs_period_us": "100000",
            },
        ),
    ],
)
def test_a_containers_limits_hold(groups, files, tmp_path, monkeypatch):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(limits, "ROOT", tmp_path)
    monkeypatch.setattr(limits, "_cgroup_limits", limits._cgroup_limits.__wrapped__)
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    assert (available_cores(), available_memory()) == (3, 5_000_000)


def test_a_limit_on_one_thread_does_not_silence_the_solvers():
    def solve():
        with Control().blas_threads(1):
            return blas_threads()

    with Control().blas_threads(3), ThreadPoolExecutor(1) as other:
        assert other.submit(solve).result() == 1
        assert blas_threads() == 3


def test_overlapping_callers_give_the_host_its_blas_threads_back():
    first, second = Control().blas_threads(1), Control().blas_threads(1)
    before = blas_threads()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert blas_threads() == 1
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == before


def test_quietly_reaches_our_jobs_and_no_other_caller(caplog):
    started = Barrier(8, timeout=PATIENCE)

    def job(*_):
        started.wait()
        notices.warning("fold")

    with quietly(), ThreadPoolExecutor(1) as other:
        Control(threads=8).jobs(job, range(8))
        other.submit(notices.warning, "someone else").result()
    assert caplog.messages == ["someone else"]


def test_running_jobs_count_towards_the_share_done():
    heard = []
    control = Control(threads=1, on_progress=heard.append)
    control.jobs(lambda _, job: job.report(done=1, total=2), "ab")
    assert [(p.done, p.share) for p in heard] == [(0, 0.25), (1, 0.5), (1, 0.75), (2, 1)]


def test_the_time_to_go_follows_the_present_stage():
    now = [0.0]
    clock = budget.Clock(lambda: now[0])

    def left_at(seconds, **progress):
        now[0] = seconds
        return clock.seconds_left(Progress(**progress))

    assert left_at(50) is None  # still reading
    assert left_at(51, gap=0.5, share=0.1) is None
    assert left_at(60, gap=0.1, share=0.25) == 30
    assert left_at(90, total=5) is None
    assert left_at(100, done=1, total=5, share=0.2) == 40


def test_long_work_speaks_without_a_terminal(monkeypatch, capsys, caplog):
    caplog.set_level("INFO", "svmcli")
    for name in ("FIRST_LINE_SECONDS", "ESTIMATE_SECONDS", "LONG_SECONDS"):
        monkeypatch.setattr(budget, name, 0.05)
    said = []

    def work(control):
        control.on_progress(Progress(done=1, total=4, share=0.25, quicker="Try less."))
        for _ in range(100 * PATIENCE):
            said.append(capsys.readouterr().err)
            if "to go" in "".join(said):
                return
            time.sleep(0.01)

    budget.Budget().run(work)
    text = "".join(said) + capsys.readouterr().err
    assert "1 of 4 done, roughly" in text and caplog.messages == ["Try less."]


def test_finished_work_is_freed_without_the_garbage_collector():
    items = [Crowd(), Crowd()]
    watched = weakref.ref(items[0])
    gc.disable()
    try:
        Control(threads=1).jobs(lambda item, _: item, items)
        items.clear()
        assert watched() is None
    finally:
        gc.enable()
