"""Comparing what today's code reads with what the release wrote."""

import json

from pydantic_core import to_jsonable_python


def stored(path, *left_out):
    return {key: value for key, value in json.loads(path.read_text()).items() if key not in left_out}


def assert_whole(now, was):
    """`now`, a record or plain data, has every value of `was`. It may have further keys, at any depth."""
    assert _cut_to(to_jsonable_python(now), was) == was


def _cut_to(now, was):
    if isinstance(now, dict) and isinstance(was, dict):
        return {key: _cut_to(value, was[key]) for key, value in now.items() if key in was}
    if isinstance(now, list) and isinstance(was, list) and len(now) == len(was):
        return list(map(_cut_to, now, was))
    return now
