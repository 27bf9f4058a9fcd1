"""One call of the webhook, and what its answer means for the notice."""

import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx

_MOST_REDIRECTS = 5
_LONGEST_WAIT_S = 3600.0
_OF_THE_CONTENT = (400, 413, 422)


@dataclass(frozen=True)
class Hindrance:
    cause: str
    """It follows the webhook's name. The address is a secret, and so is any that it redirects to."""
    until: float = 0.0
    """When the notice may be tried again, by `time.monotonic`."""
    holds_up_all: bool = True
    """False if the receiver may only dislike this notice."""


def send(url: str, notice: dict[str, Any]) -> Hindrance | None:
    """None once the receiver has taken the notice."""
    import httpx  # not for `softgate status`, which imports this module too

    try:
        with httpx.Client(timeout=10) as client:
            answer = client.post(url, json=notice)
            for _ in range(_MOST_REDIRECTS):
                if not (answer.next_request and _may_follow(answer, answer.next_request.url)):
                    break
                answer = client.send(answer.next_request)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return Hindrance(f"cannot be reached ({type(error).__name__}).")
    if answer.is_success:
        return None
    status, now = answer.status_code, time.monotonic()
    cause, wait_s = (
        f"answers with the status {status}.",
        _retry_after_s(answer.headers.get("Retry-After", "")),
    )
    if wait_s is not None:
        return Hindrance(f"{cause} It asks for a pause.", now + min(wait_s, _LONGEST_WAIT_S))
    if status >= 500 or status in (408, 429):
        return Hindrance(cause)
    if status in _OF_THE_CONTENT:  # or of the address: some receivers answer 400 to a wrong one
        remedy = "Check the address, and what the receiver accepts."
        return Hindrance(f"{cause} {remedy}", now + _LONGEST_WAIT_S, holds_up_all=False)
    remedy = "Set it to the address that it redirects to" if status < 400 else "Correct the address"
    return Hindrance(f"{cause} {remedy}, and restart `softgate serve`.")


def _may_follow(answer: "httpx.Response", target: "httpx.URL") -> bool:
    """The other redirects drop the notice. Another host may be a page for signing in, which would swallow it."""
    here = answer.url
    return (
        answer.status_code in (307, 308)
        and target.host == here.host
        and target.scheme in (here.scheme, "https")
    )


def _retry_after_s(header: str) -> float | None:
    """The header holds seconds or a date."""
    if header.isdecimal():
        return float(header)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(header):
            return mktime_tz(date) - time.time()
    return None
