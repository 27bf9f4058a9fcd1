from types import SimpleNamespace as Message

import numpy as np
import pytest
from softgate_ros.channels import locate, read, topic_of

from softgate.components.logs.readers.ros_messages import flatten, parts
from softgate.edge import InputError


def transform(child, x, sec):
    header = Message(frame_id="/world", stamp=Message(sec=sec, nanosec=5))
    return Message(header=header, child_frame_id=child, transform=Message(translation=Message(x=x)))


@pytest.mark.parametrize(
    "message",
    [
        Message(pose=Message(position=Message(x=1.0, y=2.0)), closed=True),
        Message(data=np.array([1.0, 2.0]), poses=[Message(x=3.0), Message(x=4.0)]),
        Message(name=["arm", "arm/elbow", "wrist-2"], position=np.array([1.0, 2.0, 3.0]), effort=[4.0]),
        Message(transforms=[transform("tip", 1.0, 7), transform("tip/marker", 2.0, 8)]),
    ],
)
def test_a_live_message_gives_the_names_values_and_stamps_that_a_bag_gives(message):
    expected = {}
    for name, body, stamp in parts(message):
        flatten(body, name, expected.setdefault(stamp, {}))
    absent = ["/data[2]", "/position/knee", "/world/base/translation/x", "/pose", "/"]
    paths = {name: name for own in [*expected.values(), absent] for name in own}
    assert read(message, paths) == expected


def test_items_that_change_places_are_found_by_their_ids_or_joints():
    markers = [Message(id=8, x=1.0), Message(id=7, x=2.0)]
    message = Message(
        markers=markers, joint_names=["c", "a", "b"], points=[Message(positions=[3.0, 4.0, 5.0])]
    )
    assert read(message, {0: "/markers/7/x", 1: "/points[0]/positions/a"}) == {0: {0: 2.0, 1: 4.0}}


def test_a_channel_is_in_the_longest_topic_that_fits():
    assert topic_of("/arm/tip/x", ["/arm", "/arm/tip", "/arm/ti"]) == "/arm/tip"


@pytest.mark.parametrize(
    ("aliases", "complaint"), [([""], "No topic is known for x, u"), (["y=/tip/y"], "one of x, u, /p/data")]
)
def test_channels_that_cannot_be_placed_are_refused(aliases, complaint):
    with pytest.raises(InputError, match=complaint):
        locate(["x", "u", "/p/data"], aliases)
