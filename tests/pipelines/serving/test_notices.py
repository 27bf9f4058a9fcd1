"""The webhook's outbox, against a receiver that answers as real ones do."""

import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from softgate.edge.errors import SoftgateError
from softgate.pipelines.serving import notices
from softgate.pipelines.serving.notices import deliver, post
from softgate.pipelines.workspace.paths import Workspace


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "params.yaml").write_text("ingest: {sensors: [x]}\n")
    return Workspace(tmp_path)


@pytest.fixture
def waiting(workspace, hook):
    for text in ("first", "second"):
        post(workspace, "alarm", text)
    return workspace


def heard(hook):
    return [notice["text"].split()[-1] for notice in hook.notices]


def pass_time(monkeypatch, seconds):
    monkeypatch.setattr(notices, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + seconds))


@pytest.mark.parametrize(
    ("status", "location"),
    [(401, None), (404, None), (503, None), (302, "/moved"), (307, None), (308, "/hook")],
)
def test_notices_wait_in_order_until_the_receiver_takes_them(waiting, hook, status, location):
    hook.status = lambda path, _: status if path == "/hook" else 200
    hook.headers = {"Location": location} if location else {}
    with pytest.raises(SoftgateError, match=f"status {status}") as raised:
        deliver(waiting)
    assert hook.url not in str(raised.value)
    hook.status = 200
    deliver(waiting)
    deliver(waiting)
    assert heard(hook) == ["first", "second"]


@pytest.mark.parametrize("status", [307, 308])
def test_a_redirect_is_followed_on_the_same_host_alone(waiting, hook, status):
    hook.status = lambda path, _: status if path == "/hook" else 200
    hook.headers = {"Location": hook.url.replace("127.0.0.1", "localhost") + "/"}
    with pytest.raises(SoftgateError, match="the address that it redirects to"):
        deliver(waiting)
    assert heard(hook) == []
    hook.headers = {"Location": "/hook/"}
    deliver(waiting)
    assert heard(hook) == ["first", "second"]


@pytest.mark.parametrize("as_date", [False, True])
def test_a_receiver_is_left_alone_for_as_long_as_it_asks(waiting, hook, monkeypatch, as_date):
    pause = formatdate(time.time() + 600, usegmt=True) if as_date else "600"
    hook.status, hook.headers = 429, {"Retry-After": pause}
    for seconds in (0, 500):
        pass_time(monkeypatch, seconds)
        with pytest.raises(SoftgateError, match="pause"):
            deliver(waiting)
        hook.status = 200
    assert hook.calls == 1
    pass_time(monkeypatch, 601)
    deliver(waiting)
    assert heard(hook) == ["first", "second"]


def test_a_notice_that_is_disliked_holds_up_no_other_and_is_tried_later(waiting, hook, monkeypatch):
    hook.status = lambda _, notice: 413 if "first" in notice["text"] else 200
    for _ in range(2):
        with pytest.raises(SoftgateError, match="413"):
            deliver(waiting)
    assert (heard(hook), hook.calls) == (["second"], 2)
    hook.status = 200
    pass_time(monkeypatch, 3601)
    deliver(waiting)
    assert heard(hook) == ["second", "first"]


def test_a_full_outbox_keeps_its_alarms(waiting, hook, monkeypatch):
    monkeypatch.setattr(notices, "_MOST_WAITING", 3)
    for text in ("third", "fourth"):
        post(waiting, "failure", text)
    deliver(waiting)
    assert heard(hook) == ["first", "second", "fourth"]


def test_a_notice_that_cannot_be_written_is_still_sent_once(workspace, hook):
    workspace.state.write_text("not a folder")
    post(workspace, "failure", "unwritten")
    deliver(workspace)
    deliver(workspace)
    assert heard(hook) == ["unwritten"]
