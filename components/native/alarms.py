"""A native gate's suspect in words, and what resets, clears and latches it. This runs only as compiled code."""

import math

import numpy as np

from softgate.components.native.layout import CLEARED, END, FLAGS, LEAVES
from softgate.components.native.memory import (
    address_of,
    bytes_at,
    contents_of,
    machine_of,
    pointer_at,
    rounded_up,
    set_pointer,
    shell_of,
    words_at,
)
from softgate.components.native.shapes import (
    FIRST_CHANNEL,
    FIRST_POINT,
    FIRST_SENSOR,
    FIRST_SYMPTOM,
    KIND,
    PART,
    SENSOR_FAULT_TEXT,
    SETUP_TEXT,
    SUSPECT_NUMBERS,
    SUSPECT_TEXTS,
    SYMPTOM_TEXT,
    TIME_LEFT_VALIDATED_ON,
    VALIDATED_ON,
)
from softgate.edge.jit import assign, shared
from softgate.edge.monitor import alarm
from softgate.edge.monitor.diagnosis import UNEXPLAINED
from softgate.edge.monitor.isolation import MOST_NAMED
from softgate.edge.monitor.startup import start_up
from softgate.edge.monitor.suspects import (
    A_NEW_SETUP,
    ITS_KIND,
    ITS_PART,
    ITS_TIME_LEFT,
    NO_CLAIM,
    fault_in,
    interpret,
)
from softgate.edge.runtime.cycle import catch_up
from softgate.edge.runtime.restarts import begin_episode, latch_alarm


@shared
def text_of(gate: int, index: int) -> int:
    """One of the bundle's texts, or null if it is empty."""
    shell = shell_of(gate)
    start = shell.session.starts[index]
    return address_of(shell.about.text) + start if shell.about.text[start] else 0


@shared
def fault_text(gate: int, fault: int, field: int) -> int:
    shell = shell_of(gate)
    return text_of(gate, len(shell.session.starts) - 4 * (len(shell.about.claims) - fault) + field)


@shared
def length_of(text: int) -> int:
    length = 0
    while text and bytes_at(text + length, 1)[0]:
        length += 1
    return length


@shared
def are_same(text: int, other: int) -> bool:
    """Null is the same as an empty text."""
    length = length_of(text)
    if length != length_of(other):
        return False
    same = True
    for i in range(length):
        same &= bytes_at(text, length)[i] == bytes_at(other, length)[i]
    return same


@shared
def suspect_text(gate: int, field: int) -> int:
    return pointer_at(address_of(shell_of(gate).session.suspect) + 8 * SUSPECT_NUMBERS, field)


@shared
def _say(gate: int, field: int, text: int) -> None:
    set_pointer(address_of(shell_of(gate).session.suspect) + 8 * SUSPECT_NUMBERS, field, text)


@shared
def _report_change(gate: int, sensor: int) -> None:
    shell, finding = shell_of(gate), machine_of(gate).monitor.progress.finding
    about, suspect, fault, claim = shell.about, shell.session.suspect, fault_in(finding), NO_CLAIM
    if fault != UNEXPLAINED:
        claim = about.claims[fault, 0], about.claims[fault, 1], about.claims[fault, 2], about.claims[fault, 3]
    said, suspect[0], suspect[1], suspect[2], suspect[3] = interpret(
        finding, claim, about.movable[sensor], about.block_s
    )
    if said == A_NEW_SETUP:
        _say(gate, KIND, text_of(gate, SETUP_TEXT))
    elif said >= ITS_KIND:
        for field in range((TIME_LEFT_VALIDATED_ON if said == ITS_TIME_LEFT else VALIDATED_ON) + 1):
            _say(gate, field, fault_text(gate, fault, field))
    elif said == ITS_PART and fault_text(gate, fault, PART):
        _say(gate, PART, fault_text(gate, fault, PART))
    for rank in range(MOST_NAMED):
        shown = int(finding[alarm.SENSORS + rank])
        if shown:
            _say(gate, FIRST_SENSOR + rank, text_of(gate, FIRST_CHANNEL + shown - 1))
        cell = int(finding[alarm.CELLS + rank])
        if cell:
            _say(gate, FIRST_POINT + rank, text_of(gate, FIRST_CHANNEL + len(about.centre) + cell - 1))


@shared
def report(gate: int) -> None:
    """Bring the `softgate_suspect` up to date with the monitor's finding."""
    session, monitor = shell_of(gate).session, machine_of(gate).monitor
    finding = monitor.progress.finding
    session.reported[0] = monitor.serial[0]
    if finding[alarm.CAUSE] == alarm.CARRIED:
        fields = len(session.carried)
        assign(words_at(address_of(session.suspect), fields), words_at(address_of(session.carried), fields))
        return
    session.suspect[:SUSPECT_NUMBERS] = math.nan
    session.suspect[SUSPECT_NUMBERS:] = 0.0
    if finding[alarm.CAUSE] != alarm.QUIET:
        _say(gate, PART, text_of(gate, FIRST_CHANNEL + int(finding[alarm.SENSOR])))
    if finding[alarm.CAUSE] == alarm.BY_SENSOR:
        _say(gate, KIND, text_of(gate, SENSOR_FAULT_TEXT))
        _say(gate, SYMPTOM_TEXT, text_of(gate, FIRST_SYMPTOM + int(finding[alarm.SYMPTOM])))
    elif finding[alarm.CAUSE] == alarm.BY_CHANGE:
        _report_change(gate, int(finding[alarm.SENSOR]))


@shared
def is_setup_changed(gate: int) -> bool:
    return are_same(suspect_text(gate, KIND), text_of(gate, SETUP_TEXT))


@shared
def reset(gate: int) -> None:
    catch_up(machine_of(gate), np.bool_(True))
    begin_episode(machine_of(gate), False)


@shared
def acknowledge(gate: int) -> None:
    catch_up(machine_of(gate), np.bool_(True))
    monitor = machine_of(gate).monitor
    worn = monitor.progress.finding[alarm.CAUSE] == alarm.BY_CHANGE and not is_setup_changed(gate)
    for leaf in range(END):
        if LEAVES[leaf, FLAGS] & CLEARED:
            count, item_bytes, data = contents_of(gate, leaf)
            words_at(data, rounded_up(count * item_bytes, 8) // 8)[:] = 0
    start_up(monitor.startup, not worn)
    report(gate)


@shared
def latch(gate: int, numbers: int, texts: int) -> None:
    """Raise the alarm with a suspect's numbers, and its texts one after the other. With null, nothing is known."""
    session, used = shell_of(gate).session, 0
    pointers = address_of(session.carried) + 8 * SUSPECT_NUMBERS
    session.carried[:SUSPECT_NUMBERS] = math.nan
    if numbers:
        assign(
            bytes_at(address_of(session.carried), 8 * SUSPECT_NUMBERS), bytes_at(numbers, 8 * SUSPECT_NUMBERS)
        )
    for field in range(SUSPECT_TEXTS):
        size = length_of(texts) + 1
        kept = 1 < size <= len(session.carried_text) - used
        set_pointer(pointers, field, address_of(session.carried_text) + used if kept else 0)
        if kept:
            assign(session.carried_text[used : used + size], bytes_at(texts, size))
            used += size
        texts += size if texts else 0
    kind = pointer_at(pointers, KIND)
    of_wear = not (
        are_same(kind, text_of(gate, SETUP_TEXT)) or are_same(kind, text_of(gate, SENSOR_FAULT_TEXT))
    )
    latch_alarm(machine_of(gate), of_wear)
    report(gate)


@shared
def raise_alarm(gate: int) -> None:
    if machine_of(gate).monitor.serial[0] == 0:
        latch(gate, 0, 0)
