"""Joining two listings. A log and its label stay together."""

import pytest

from softgate.pipelines.versioning.listings import join

LOG, EDITED, DRY, LEAK = (digit * 32 for digit in "1234")


def log(path, md5=LOG, label=None):
    return {path: md5} | ({f"{path}.label.json": label} if label else {})


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "joined"),
    [
        (log("a"), log("b"), log("a", label=DRY), log("b", label=DRY)),
        (log("a", label=DRY), log("b", label=DRY), log("a", label=LEAK), log("b", label=LEAK)),
        (log("a", label=DRY), log("b", label=DRY), log("a", EDITED, DRY), log("b", EDITED, DRY)),
        (log("a", label=DRY), log("b", label=DRY), log("a"), log("b")),
        (log("a", label=DRY), {}, log("a", EDITED, DRY), log("a", EDITED, DRY)),
        (log("a", label=DRY), {}, log("a", label=DRY), {}),
    ],
)
def test_a_label_stays_with_its_log(base, ours, theirs, joined):
    assert join(base, ours, theirs) == join(base, theirs, ours) == joined


def test_a_log_that_was_moved_and_deleted_is_put_aside_with_its_label():
    joined = join(log("a", label=DRY), log("b", label=DRY), {})
    assert joined == log(min(joined), label=DRY)
    assert min(joined).startswith(".conflicts/deleted-")
