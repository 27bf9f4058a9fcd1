"""Groups that are trials by their names, as `demo_0` and `demo_1` are, and `arm_1` and `arm_2` are not."""

import re

from softgate.components.logs.column_names import is_time_name
from softgate.components.logs.folders import natural_order
from softgate.components.logs.readers.files import LogFile
from softgate.components.logs.readers.tree import Array, Node, is_series

_WORDS = (
    "demo|demonstration|trial|episode|ep|run|traj|trajectory|rollout|take|exp|experiment|test|rec|recording"
    "|session|seq|sequence|rep|repetition|measurement|log"
)
_NUMBERED = re.compile(rf"(?i)({_WORDS})?[-_ #]*\d[-_.:\dT ]*(?(1)(?:(?<=[-_ ])[a-z]\w*)?)").fullmatch
_LABEL = re.compile(r"(?i)(?<=\d)[-_ ]+[a-z]\w*$")
_holds_trials = re.compile(rf"(?i)|data|trajectories|(?:{_WORDS})s?").fullmatch
_is_part = re.compile(r"(?i)train(?:ing)?|val(?:id|idation)?|test(?:ing)?|eval").fullmatch


def trial_word(name: str) -> str | None:
    found = _NUMBERED(name)
    return found[1].casefold() if found and found[1] else None


def with_trials(file: LogFile, node: Node, left_out: list[str], name: str = "") -> Node:
    """A group of trials becomes a list of them, in natural order. What else it holds is added to `left_out`."""
    if isinstance(node, list):
        return [with_trials(file, each, left_out, name) for each in node]
    if not isinstance(node, dict):
        return node
    members = {key: with_trials(file, child, left_out, key) for key, child in node.items()}
    keys = sorted((key for key in members if _is_trial(key, members[key], name)), key=natural_order)
    word = (trial_word(keys[0]) if keys else None) or "data"
    trials: list[Node] = [{word: own} if isinstance(own := members[key], Array) else own for key in keys]
    if trials[1:] and _stand_alone(file, members, keys) and (alike := _alike(trials, lacking := list[str]())):
        left_out += (*lacking, *(key for key in members if key not in keys))
        return alike
    # The trials of `left` and of `right` ran side by side. Those of `train` and `val` follow one another.
    grouped = [key for key in members if isinstance(members[key], list) and isinstance(node[key], dict)]
    if grouped[1:] and not all(map(_is_part, grouped)):
        members |= {key: {"trials": members[key]} for key in grouped}
    return members


def _is_trial(key: str, node: Node, parent: str) -> bool:
    """A bare number is as often a motor's, so its group must say that it holds trials."""
    table = isinstance(node, Array) and node.values.squeeze().ndim == 2
    named = trial_word(key) or (_NUMBERED(key) and _holds_trials(parent))
    return bool(named) and (table or isinstance(node, dict | list))


def _stand_alone(file: LogFile, members: dict[str, Node], keys: list[str]) -> bool:
    """Not if they share a time vector or a number (`run1_left`, `run1_right`), or if the settings name one of them."""
    among = "|".join(map(re.escape, keys))
    return (
        len(set(map(trial_word, keys))) == 1
        and len({_LABEL.sub("", key) for key in keys}) == len(keys)
        and not any(is_time_name(key) and is_series(own) for key, own in members.items())
        and not any(re.search(rf"(?:^|\.)(?:{among})[.\[*]", each) for each in file.patterns)
    )


def _has_series(node: Node) -> bool:
    if isinstance(node, dict | list):
        return any(map(_has_series, node.values() if isinstance(node, dict) else node))
    return is_series(node)


def _alike(trials: list[Node], lacking: list[str]) -> list[Node]:
    """Each with the members that all have, and the others in `lacking`. Empty if they share no series."""
    groups = [each for each in trials if isinstance(each, dict)]
    if len(groups) < len(trials):
        return trials
    shared = [key for key in groups[0] if all(key in each for each in groups)]
    lacking += (key for each in groups for key in each if key not in shared)
    members = {key: _alike([each[key] for each in groups], lacking) or [""] * len(groups) for key in shared}
    if not any(_has_series(own) for key, own in members.items() if not is_time_name(key)):
        return []
    return [{key: own[k] for key, own in members.items()} for k in range(len(groups))]
