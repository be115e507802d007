import time
from threading import Event

import pytest

from svmcli.runtime import Control


def test_a_failed_job_stops_its_siblings_and_nothing_else():
    def job(number, control):
        if number == 0:
            raise ValueError("refused")
        while not control.expired:
            time.sleep(0.001)

    control = Control(threads=2, cancelled=(Event(),))
    with pytest.raises(ValueError, match="refused"):
        control.jobs(job, [0, 1])
    assert not control.expired


def test_jobs_keep_their_order_and_share_the_budget():
    shares = Control(threads=4, memory=1000).jobs(lambda n, c: (n, c.threads, c.memory), "ab")
    assert shares == [("a", 2, 500), ("b", 2, 500)]
