"""Saving and restoring a native gate's state, as `packed_state.py` lays it out. This runs only as compiled code."""

import numpy as np
from numpy.typing import NDArray

from softgate.components.native.alarms import (
    acknowledge,
    are_same,
    fault_text,
    latch,
    length_of,
    report,
    suspect_text,
    text_of,
)
from softgate.components.native.layout import DTYPE, LEAVES, SAVED, SAVED_NAMES, leaf_at
from softgate.components.native.memory import (
    BAD_BUFFER,
    BAD_SHAPE,
    BAD_VALUE,
    HEAD_WORDS,
    OK,
    OTHER_FORMAT,
    SIZES_AT,
    UNKNOWN_PART,
    address_of,
    are_sound,
    bytes_at,
    check_seal,
    checksum,
    contents_of,
    machine_of,
    rounded_up,
    shell_of,
    u32_at,
    view,
    words_at,
)
from softgate.components.native.shapes import (
    CARRIED_BYTES,
    DIGEST,
    FIRST_CHANNEL,
    PART,
    SUSPECT_NUMBERS,
    SUSPECT_TEXTS,
    ZERO,
)
from softgate.components.native.tares import (
    IN_FORCE,
    PROPOSED,
    adopt_proposal,
    is_proposal_new,
    is_proposal_sound,
    propose_none,
)
from softgate.edge.jit import assign, shared
from softgate.edge.monitor import alarm
from softgate.edge.monitor.diagnosis import UNEXPLAINED
from softgate.edge.monitor.sensor_faults import SYMPTOMS
from softgate.edge.runtime import packed_state
from softgate.edge.runtime.cycle import catch_up
from softgate.edge.runtime.restarts import take_up_evidence

_MAGIC, _HEAD = int.from_bytes(packed_state.MAGIC, "little"), packed_state.SEAL.size + packed_state.HEAD.size
_FORMAT, _CHECKSUM, _SIZE, _POSES, _TEXT_BYTES, _ALARM = range(2, 8)  # among the head's 32-bit words
_NUMBERS_AT, _ARRAY_HEAD = _HEAD - 8 * SUSPECT_NUMBERS, packed_state.ARRAY_HEAD.size
_DIGEST, _ZERO, _NAMES, _SUSPECT = range(4)  # among the texts; the poses follow the suspect's
_FIRST_POSE, _MOST_POSES, _SYMPTOMS = _SUSPECT + SUSPECT_TEXTS, 1 << 12, len(SYMPTOMS)
_OFFSETS, _PIVOT, _TURN = range(3)  # the rows of a tare
_FINDING, _TICKS = leaf_at("monitor.progress.finding"), leaf_at("monitor.progress.ticks")
_OUR_NAMES = np.frombuffer(f"{SAVED_NAMES}\0".encode(), np.uint8).copy()


@shared
def _pose_count(gate: int) -> int:
    count = 0
    for is_pose in shell_of(gate).about.poses:
        count += is_pose
    return count


@shared
def state_size(gate: int) -> int:
    """A name of the bundle can stand twice in a suspect, and once more as a pose."""
    poses, text = _pose_count(gate), 3 * len(shell_of(gate).about.text) + CARRIED_BYTES + len(_OUR_NAMES)
    size = _HEAD + 8 * (_TURN + poses) * poses + rounded_up(text + SUSPECT_TEXTS, 8)
    for leaf in SAVED:
        count, item_bytes, _ = contents_of(gate, leaf)
        size += _ARRAY_HEAD + rounded_up(count * item_bytes, 8)
    return size


@shared
def _write(at: int, source: int, size: int) -> int:
    assign(bytes_at(at, size), bytes_at(source, size))
    return at + size


@shared
def _write_text(at: int, text: int) -> int:
    return _write(at, text, length_of(text)) + 1


@shared
def _write_tare(gate: int, tare: NDArray[np.float64]) -> None:
    about, session, i = shell_of(gate).about, shell_of(gate).session, 0
    for c in range(len(about.poses)):
        if about.poses[c]:
            tare[_OFFSETS, i], tare[_PIVOT, i], j = session.offsets[IN_FORCE, c], about.centre[c], 0
            for other in range(len(about.poses)):
                if about.poses[other]:
                    tare[_TURN + i, j], j = session.turn[IN_FORCE, c, other], j + 1
            i += 1


@shared
def save(gate: int, state: int, size: int) -> int:
    if state == 0 or state % 8 or size < state_size(gate):
        return 0
    shell, poses, head = shell_of(gate), _pose_count(gate), view(state, 8, np.uint32)
    catch_up(machine_of(gate), np.bool_(True))
    words_at(state, state_size(gate) // 8)[:] = 0
    _write(state + _NUMBERS_AT, address_of(shell.session.suspect), 8 * SUSPECT_NUMBERS)
    _write_tare(gate, view(state + _HEAD, (_TURN + poses, poses), np.float64))
    at = texts = state + _HEAD + 8 * (_TURN + poses) * poses
    for text in (text_of(gate, DIGEST), text_of(gate, ZERO), address_of(_OUR_NAMES)):
        at = _write_text(at, text)
    for field in range(SUSPECT_TEXTS):
        at = _write_text(at, suspect_text(gate, field))
    for c in range(len(shell.about.poses)):
        at = _write_text(at, text_of(gate, FIRST_CHANNEL + c)) if shell.about.poses[c] else at
    head[_POSES], head[_TEXT_BYTES], head[_ALARM] = poses, at - texts, machine_of(gate).monitor.serial[0] > 0
    for leaf in SAVED:
        at, (count, item_bytes, data) = rounded_up(at, 8), contents_of(gate, leaf)
        words_at(at, 1)[0] = LEAVES[leaf, DTYPE] + (count << 32)
        at = _write(at + _ARRAY_HEAD, data, count * item_bytes)
    size = rounded_up(at, 8) - state
    words_at(state, 1)[0], head[_FORMAT], head[_SIZE] = _MAGIC, packed_state.FORMAT, size
    head[_CHECKSUM] = checksum(state, size)
    return size


@shared
def _text_in(texts: int, index: int) -> int:
    for _ in range(index):
        texts += length_of(texts) + 1
    return texts


@shared
def _sensor_named(gate: int, name: int) -> int:
    for c in range(len(shell_of(gate).about.poses)):
        if are_same(name, text_of(gate, FIRST_CHANNEL + c)):
            return c
    return -1


@shared
def _is_watched(gate: int, part: int) -> bool:
    watched = length_of(part) == 0 or _sensor_named(gate, part) >= 0
    for fault in range(len(shell_of(gate).about.claims)):
        watched |= are_same(part, fault_text(gate, fault, PART))
    return watched


@shared
def _propose_tare(gate: int, tare: NDArray[np.float64], texts: int) -> None:
    """A channel that is no pose of this gate is never moved, and a tare from another zero is dropped."""
    about, session, first = shell_of(gate).about, shell_of(gate).session, _text_in(texts, _FIRST_POSE)
    propose_none(gate)
    name = first
    for i in range(tare.shape[1] if are_same(_text_in(texts, _ZERO), text_of(gate, ZERO)) else 0):
        c, name, other_name = _sensor_named(gate, name), _text_in(name, 1), first
        if c >= 0 and about.poses[c]:
            session.offsets[PROPOSED, c] = tare[_OFFSETS, i]
            for j in range(tare.shape[1]):
                other, other_name = _sensor_named(gate, other_name), _text_in(other_name, 1)
                if other >= 0 and about.poses[other]:
                    weight = session.turn[PROPOSED, c, other] = tare[_TURN + i, j]
                    session.offsets[PROPOSED, c] += (weight - (i == j)) * (
                        about.centre[other] - tare[_PIVOT, j]
                    )


@shared
def _is_index(value: float, least: int, most: int) -> bool:
    return least <= value <= most and value == np.rint(value)


@shared
def _is_finding(gate: int, finding: NDArray[np.float64], alarmed: bool) -> bool:
    monitor = machine_of(gate).monitor
    (cells, sensors), faults = monitor.charting.levels.shape, len(monitor.faults.limit)
    sound = _is_index(finding[alarm.CAUSE], 0, alarm.CARRIED) and alarmed == (
        finding[alarm.CAUSE] != alarm.QUIET
    )
    sound &= _is_index(finding[alarm.SENSOR], 0, sensors - 1) and _is_index(finding[alarm.PATTERN], 0, faults)
    sound &= _is_index(finding[alarm.SYMPTOM], 0, _SYMPTOMS - 1)
    sound &= finding[alarm.CAUSE] != alarm.BY_CHANGE or _is_index(
        finding[alarm.FAULT], UNEXPLAINED, faults - 1
    )
    for at in range(alarm.SENSORS, alarm.FINDING):
        sound &= _is_index(finding[at], 0, sensors if at < alarm.CELLS else cells)
    return sound


@shared
def _check_evidence(gate: int, at: int, end: int, alarmed: bool) -> int:
    for leaf in SAVED:
        count, item_bytes, _ = contents_of(gate, leaf)
        data, after = at + _ARRAY_HEAD, at + _ARRAY_HEAD + rounded_up(count * item_bytes, 8)
        if after > end or words_at(at, 1)[0] != LEAVES[leaf, DTYPE] + (count << 32):
            return BAD_SHAPE
        sound = are_sound(leaf, data, count, words_at(gate, HEAD_WORDS)[SIZES_AT:])
        sound &= leaf != _FINDING or _is_finding(gate, view(data, count, np.float64), alarmed)
        sound &= leaf != _TICKS or words_at(data, 1)[0] <= machine_of(gate).monitor.wear.block
        if not sound:
            return BAD_VALUE
        at = after
    return OK if at == end else BAD_SHAPE


@shared
def restore(gate: int, state: int, size: int, own_at: int) -> int:
    if state == 0 or state % 8:
        return BAD_BUFFER
    status = check_seal(state, size, _MAGIC, packed_state.FORMAT, _HEAD)
    if status:
        return status
    poses, text_bytes = u32_at(state + 4 * _POSES), u32_at(state + 4 * _TEXT_BYTES)
    if poses > _MOST_POSES:
        return BAD_SHAPE
    texts, alarmed, ends = state + _HEAD + 8 * (_TURN + poses) * poses, u32_at(state + 4 * _ALARM) != 0, 0
    arrays = texts + rounded_up(text_bytes, 8)
    if arrays > state + size:
        return BAD_SHAPE
    for byte in bytes_at(texts, text_bytes):
        ends += byte == 0
    if ends != _FIRST_POSE + poses:
        return BAD_SHAPE
    if alarmed and not _is_watched(gate, _text_in(texts, _SUSPECT + PART)):
        return UNKNOWN_PART
    own = are_same(_text_in(texts, _DIGEST), text_of(gate, DIGEST))
    if own and not are_same(_text_in(texts, _NAMES), address_of(_OUR_NAMES)):
        return OTHER_FORMAT
    status = _check_evidence(gate, arrays, state + size, alarmed) if own else OK
    if status:
        return status
    _propose_tare(gate, view(state + _HEAD, (_TURN + poses, poses), np.float64), texts)
    if not is_proposal_sound(gate):
        return BAD_VALUE

    if is_proposal_new(gate):
        adopt_proposal(gate)
    acknowledge(gate)
    for leaf in SAVED[: len(SAVED) if own else 0]:
        count, item_bytes, data = contents_of(gate, leaf)
        _write(data, arrays + _ARRAY_HEAD, count * item_bytes)
        arrays += _ARRAY_HEAD + rounded_up(count * item_bytes, 8)
    take_up_evidence(machine_of(gate))
    if alarmed:
        latch(gate, state + _NUMBERS_AT, _text_in(texts, _SUSPECT))
    report(gate)
    if own_at:
        view(own_at, 1, np.int32)[0] = own
    return OK
