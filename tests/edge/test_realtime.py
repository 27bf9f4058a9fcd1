import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from softgate.edge import claim_processor


def test_only_the_calling_thread_is_pinned():
    allowed = os.sched_getaffinity(0)
    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(lambda: (claim_processor(cpu=max(allowed)), os.sched_getaffinity(0))).result()
    assert found == ((), {max(allowed)})
    assert os.sched_getaffinity(0) == allowed


def test_each_refusal_is_told(monkeypatch):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(os, "sched_setscheduler", refuse)
    with pytest.warns(RuntimeWarning, match="was refused") as warned:
        refusals = claim_processor(cpu=100_000, priority=50)
    assert [str(each.message) for each in warned] == list(refusals)
    assert ["CPU 100000" in refusals[0], "CAP_SYS_NICE" in refusals[1]] == [True, True]


@pytest.mark.parametrize("request_", [{"priority": 0}, {"priority": 100}, {"cpu": -1}])
def test_a_request_out_of_range_raises(request_):
    with pytest.raises(ValueError, match="must be"):
        claim_processor(**request_)
