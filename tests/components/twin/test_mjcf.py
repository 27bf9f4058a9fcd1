"""The MuJoCo adapter, against closed forms and against models whose files say the same thing."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from softgate.components.twin.interface import Twin
from softgate.components.twin.mjcf import MjcfTwin, files
from softgate.components.twin.mjcf_settings import MjcfSettings
from softgate.edge import Fault, InputError

RATE_HZ = 50.0
SLIDER = """<mujoco>
  <option timestep="{timestep}" gravity="0 0 {gravity}" integrator="RK4"/>
  <worldbody><body name="cart">
    <joint name="rail" type="slide" axis="0 0 1" stiffness="{stiffness}" damping="{damping}"/>
    <joint name="turn" axis="1 0 0" stiffness="0.01" damping="0.001" springref="20"/>
    <geom size="0.05" mass="{mass}"/><site name="mark"/>
  </body></worldbody>
  <tendon><fixed name="cable" frictionloss="{friction}"><joint joint="rail" coef="1"/></fixed></tendon>
  <actuator><motor name="push" tendon="cable" gear="{gear}"/><position name="servo" joint="turn" kp="{kp}"/></actuator>
  <sensor>
    <jointpos name="height" joint="rail"/><jointpos name="angle" joint="turn"/>
    <actuatorfrc name="force" actuator="push"/><framepos name="place" objtype="site" objname="mark"/>
  </sensor>
  <keyframe><key name="raised" qpos="0.3 0"/></keyframe>
</mujoco>"""
IN_FILE = {
    "timestep": 0.002,
    "gravity": 0,
    "stiffness": 40,
    "damping": 4,
    "mass": 1,
    "gear": 1,
    "kp": 0.02,
    "friction": 0,
}
STIFFNESS = {"element": "joint", "name": "rail", "field": "stiffness"}
GEAR = {"element": "actuator", "name": "push", "field": "gear"}
FRICTION = {"element": "tendon", "name": "cable", "field": "frictionloss"}
COMMANDS = np.random.default_rng(0).uniform(-1, 1, (6, 2)).repeat(10, axis=0)


@pytest.fixture
def make(tmp_path):
    def make(file=None, **given):
        (tmp_path / "slider.xml").write_text(SLIDER.format(**IN_FILE | (file or {})))
        usual = {
            "actuators": {"u": "push", "v": "servo"},
            "sensors": {"z": "height", "a": "angle"},
            "settle_s": 0,
        }
        return MjcfTwin(
            MjcfSettings.model_validate({"file": "slider.xml", **usual, **given}), tmp_path, RATE_HZ
        )

    return make


def run(twin, theta=((),), commands=COMMANDS, wear=0.0, rollout=None):
    wear = np.broadcast_to(wear, (len(commands), len(twin.faults)))
    return (rollout or type(twin).rollout)(
        twin, np.array(theta, float), commands, wear, np.random.default_rng(0)
    )


@pytest.mark.parametrize("timestep", [0.002, 0.003, 0.05])
def test_row_k_is_the_state_at_tick_k_whatever_the_files_timestep(make, timestep):
    twin, time = make({"timestep": timestep, "damping": 0}), np.arange(50) / RATE_HZ
    assert twin.model.opt.timestep <= timestep
    for rollout in (MjcfTwin.rollout, Twin.rollout):
        height = run(twin, commands=np.ones((50, 2)), rollout=rollout)[0, :, 0]
        np.testing.assert_allclose(height, (1 - np.cos(np.sqrt(40) * time)) / 40, atol=1e-6)


def test_a_force_shows_the_last_command_and_not_the_coming_one(make):
    force = run(make(sensors={"f": "force"}))[0, :, 0]
    np.testing.assert_array_equal(force, np.r_[0, COMMANDS[:-1, 0]])


def test_channels_are_in_the_logs_units(make):
    actuators = {"u": {"name": "push", "scale": 100, "offset": 1500}, "v": "servo"}
    twin = make(
        actuators=actuators, sensors={"z": {"name": "place", "index": 2, "scale": -1000, "offset": 7}}
    )
    logged = run(twin, commands=COMMANDS * [100, 1] + [1500, 0])
    np.testing.assert_allclose(logged[..., 0], 7 - 1000 * run(make())[..., 0], atol=1e-9)


def test_one_command_may_drive_several_actuators(make):
    both = make(actuators={"u": ["push", {"name": "servo", "scale": -1}]})
    np.testing.assert_array_equal(
        run(both, commands=COMMANDS[:, :1]), run(make(), commands=COMMANDS[:, :1] * [1, -1])
    )


@pytest.mark.parametrize(
    ("key", "value", "field"),
    [
        ("stiffness", 70, STIFFNESS),
        ("damping", 9, {"element": "joint", "name": "ra*", "field": "damping"}),
        ("mass", 3, {"element": "body", "name": "cart", "field": "mass"}),
        ("gear", 2, GEAR),
        ("kp", 0.05, {"element": "actuator", "name": "servo", "field": "kp"}),
        ("friction", 0.3, FRICTION),
        ("gravity", -2, {"element": "option", "field": "gravity", "index": 2}),
    ],
)
def test_a_parameter_acts_as_if_the_file_had_said_it(make, key, value, field):
    """With friction there is a constraint, whose softness MuJoCo derives from the mass."""
    base = {"friction": 0.1}
    twin = make(base, parameters={"p": {**field, "low": -100, "high": 100}})
    assert twin.parameters["p"].guess == (IN_FILE | base)[key]
    changed, unchanged = run(twin, [[value], [twin.parameters["p"].guess]])
    np.testing.assert_allclose(changed, run(make(base | {key: value}))[0], atol=1e-10)
    np.testing.assert_allclose(unchanged, run(make(base))[0], atol=1e-10)
    assert np.abs(changed - unchanged).max() > 1e-3


LEG = """<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.004" viscosity="{viscosity}" integrator="implicitfast"><flag sleep="{sleep}"/></option>
  <worldbody>
    <site name="top" pos="0.1 0 0.2"/><site name="eye" pos="{eye} 0 0.1"/>
    <body name="leg">
      <joint name="hip" axis="0 1 0" stiffness="1 0 {cubic}" springref="{springref}"
             armature="{armature}" damping="0.05"/>
      <inertial pos="0.01 0 {ipos}" mass="0.2" diaginertia="0.001 0.001 0.001"/><site name="foot" pos="0.05 0 -0.1"/>
    </body>
  </worldbody>
  <tendon><spatial name="cable" stiffness="20" springlength="{springlength}" damping="{damping}">
    <site site="top"/><site site="eye" capstan="{capstan}"/><site site="foot"/>
  </spatial></tendon>
  <actuator>
    <position name="servo" joint="hip" kp="1" kv="{kv}" timeconst="{timeconst}" delay="{delay}" nsample="30"
              forcerange="-9 {most}"/>
  </actuator>
  <sensor><jointpos name="angle" joint="hip"/></sensor>
</mujoco>"""
LEG_FIELDS = {  # the element, its name, the field, the index, the value in the file, and another
    "viscosity": ("option", [], "viscosity", None, 0, 2),
    "eye": ("site", "eye", "pos", 0, 0.2, 0.15),
    "cubic": ("joint", "hip", "stiffnesspoly", 1, 0, 9),
    "springref": ("joint", "hip", "springref", None, 0, 0.3),
    "armature": ("joint", "hip", "armature", None, 0, 0.01),
    "ipos": ("body", "leg", "ipos", 2, -0.05, -0.1),
    "springlength": ("tendon", "cable", "springlength", None, 0.2, 0.1),
    "damping": ("tendon", "cable", "damping", None, 0, 9),
    "capstan": ("tendon", "cable", "capstan", None, 0.05, 0.3),
    "kv": ("actuator", "servo", "kv", None, 0.01, 0.2),
    "timeconst": ("actuator", "servo", "timeconst", None, 0.02, 0.1),
    "delay": ("actuator", "servo", "delay", None, 0, 0.06),
    "most": ("actuator", "servo", "forcerange", 1, 9, 0.1),
}


@pytest.mark.parametrize("sleep", ["disable", "enable"])
@pytest.mark.parametrize("key", LEG_FIELDS)
def test_each_field_in_the_manual_acts_as_in_the_file_as_a_parameter_and_as_wear(tmp_path, key, sleep):
    *place, before, after = LEG_FIELDS[key]
    field = dict(zip(("element", "name", "field", "index"), place, strict=True))

    def leg(value, **given):
        values = {name: each[4] for name, each in LEG_FIELDS.items()} | {key: value, "sleep": sleep}
        (tmp_path / "leg.xml").write_text(LEG.format(**values))
        usual = {"file": "leg.xml", "actuators": {"u": "servo"}, "sensors": {"a": "angle"}, "settle_s": 0}
        return MjcfTwin(MjcfSettings.model_validate(usual | given), tmp_path, RATE_HZ)

    wanted, commands = run(leg(after), commands=COMMANDS[:, :1]), COMMANDS[:, :1]
    assert np.abs(wanted - run(leg(before), commands=commands)).max() > 1e-3
    fitted = leg(before, parameters={"p": {**field, "low": -10, "high": 10}})
    np.testing.assert_allclose(run(fitted, [[after]], commands), wanted, atol=1e-8)
    worn = leg(
        before, wear=[{**field, "kind": "friction", "part": "hip", "change": "add", "per": after - before}]
    )
    np.testing.assert_allclose(run(worn, commands=commands, wear=1.0), wanted, atol=1e-8)


def test_factors_and_wear_act_on_top_of_a_value(make):
    parameters = {
        "share": {**STIFFNESS, "relative": True, "low": 0.5, "high": 2},
        "value": {**STIFFNESS, "low": 10, "high": 90},
    }
    wear = [
        {"kind": "stiffness", "part": "arm", **STIFFNESS},
        {"kind": "stiffness", "part": "arm", **GEAR, "change": "divide"},
        {"kind": "friction", "part": "arm", **FRICTION, "change": "add", "per": 3},
    ]
    twin = make(parameters=parameters, wear=wear)
    assert twin.faults == (Fault("stiffness", "arm"), Fault("friction", "arm"))
    same = make({"stiffness": 1.5 * 20 * 1.25, "gear": 0.8, "friction": 0.3})
    np.testing.assert_allclose(run(twin, [[1.5, 20]], wear=[0.25, 0.1]), run(same), atol=1e-10)


def test_wear_that_comes_and_goes_is_the_same_in_a_rollout_and_by_steps(make):
    twin = make(wear=[{"kind": "stiffness", "part": "arm", **GEAR, "change": "divide"}])
    wear = np.r_[np.zeros(20), np.linspace(0.1, 0.3, 10), np.full(15, 0.3), np.zeros(15)][:, None]
    whole = run(pickle.loads(pickle.dumps(twin)), wear=wear)
    np.testing.assert_array_equal(whole, run(twin, wear=wear, rollout=Twin.rollout))
    np.testing.assert_allclose(
        whole, run(make(), commands=COMMANDS / np.c_[1 + wear, np.ones(60)]), atol=1e-12
    )


def test_stepped_robots_each_have_their_own_commands_and_wear(make):
    twin = make(wear=[{"kind": "stiffness", "part": "arm", **STIFFNESS}])
    robots = twin.start(np.empty((2, 0)), np.random.default_rng(0))
    for _ in range(400):
        robots.step(np.array([[1.0, 0], [2.0, 0]]), np.array([[0.0], [0.25]]))
    np.testing.assert_allclose(robots.read()[:, 0], [1 / 40, 2 / 50], rtol=1e-4)


def test_it_starts_from_the_keyframe_and_comes_to_rest(make):
    assert run(make(keyframe="raised"))[0, 0, 0] == 0.3
    assert run(make({"gravity": -8}, settle_s=6))[0, 0, 0] == pytest.approx(-8 / 40, rel=1e-4)


@pytest.mark.parametrize("rollout", [MjcfTwin.rollout, Twin.rollout])
def test_a_divergence_is_never_taken_for_a_robot_at_rest(make, tmp_path, monkeypatch, rollout):
    monkeypatch.chdir(tmp_path)
    twin = make(parameters={"k": {**STIFFNESS, "low": 1, "high": 1e9}})
    sound, lost = run(twin, [[40], [1e8]], rollout=rollout)
    np.testing.assert_array_equal(sound, run(twin, [[40]])[0])
    assert np.isnan(lost[5:]).all()
    with pytest.raises(
        InputError, match=r"slider.xml: MuJoCo's simulation failed .*unstable.*shorten the timestep"
    ):
        run(twin, [[1e8]], rollout=rollout)
    assert [each.name for each in tmp_path.iterdir()] == ["slider.xml"]


def parameter(**given):
    return {"parameters": {"p": {**STIFFNESS, "low": 1, "high": 2, **given}}}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            {"actuators": {"u": "pull"}},
            r"actuators.u: the model has no actuator called 'pull'. It has push, servo\.",
        ),
        ({"actuators": {"u": "push", "v": "push"}}, "gives push to both u and v"),
        ({"sensors": {"z": "rail"}}, "sensors.z: .*It has height, angle, force, place"),
        ({"sensors": {"z": "place"}}, "place has 3 values. Set `index` to one of 0 to 2"),
        ({"sensors": {"z": {"name": "height", "index": 1}}}, "height has one value"),
        ({"keyframe": "home"}, "no keyframe called 'home'. It has raised"),
        (
            parameter(name="elbow*"),
            r"parameters.p: the model has no joint called 'elbow\*'. It has rail, turn",
        ),
        (parameter(element="pair", field="friction"), "It has no named pair"),
        (parameter(field="stifness"), "no joint has a field 'stifness'.*damping.*stiffness"),
        (parameter(field="invweight0"), "no joint has a field 'invweight0' that can be changed"),
        (parameter(field="range"), "range of rail has 2 values"),
        (
            parameter(**FRICTION, relative=True),
            "frictionloss of cable is 0 in the file, so no factor changes it",
        ),
        (parameter(**FRICTION | {"field": "capstan"}), "the file sets no capstan of cable"),
        (parameter(**GEAR | {"field": "kp"}), "only a position actuator has kp"),
        (parameter(**GEAR | {"field": "timeconst"}), "has no lag in the file"),
        (parameter(**GEAR | {"field": "delay"}), "keeps no history"),
        (parameter(**GEAR | {"field": "forcerange"}, index=1), "sets no forcerange"),
        (
            {"parameters": dict.fromkeys("pq", parameter()["parameters"]["p"])},
            "p and q both set the same stiffness",
        ),
        ({"wear": [{"kind": "friction", "part": "arm", **FRICTION}]}, "wear, in entry 1: .*`change: add`"),
        ({"file": {"mass": "heavy"}}, "slider.xml: MuJoCo cannot load it .*line 6"),
    ],
)
def test_a_mistake_is_named_with_what_there_is(make, given, message):
    with pytest.raises(InputError, match=message):
        make(**given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"wear": [{"kind": "rust", "part": "arm", **GEAR}]}, "the kinds of wear are leak, stiffness"),
        ({"wear": [{"kind": "friction", **GEAR}]}, "give the part"),
        (parameter(name=[]), "give the joint's name"),
        ({"sensors": {"z": {"name": "height", "scale": 0}}}, "scale must not be 0"),
    ],
)
def test_the_settings_are_checked_as_they_load(make, given, message):
    with pytest.raises(ValidationError, match=message):
        make(**given)


def test_its_files_are_the_model_with_its_includes_and_assets(tmp_path):
    (meshes := tmp_path / "model/meshes").mkdir(parents=True)
    (meshes / "tip.obj").write_text(
        "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
    )
    (meshes / "unused.obj").touch()
    (tmp_path / "model/parts.xml").write_text(
        '<mujoco><asset><mesh name="tip" file="tip.obj"/></asset></mujoco>'
    )
    (tmp_path / "model/main.xml").write_text(
        '<mujoco><compiler meshdir="meshes"/><include file="parts.xml"/></mujoco>'
    )
    settings = MjcfSettings.model_validate(
        {"file": "model/main.xml", "actuators": {"u": "a"}, "sensors": {"x": "b"}}
    )
    found = [each.relative_to(tmp_path).as_posix() for each in files(settings, tmp_path)]
    assert found == ["model/main.xml", "model/meshes/tip.obj", "model/parts.xml"]
    (tmp_path / "model/parts.xml").unlink()
    with pytest.raises(InputError, match=r"main.xml: MuJoCo cannot load it .*parts.xml"):
        MjcfTwin(settings, tmp_path, RATE_HZ)
    with pytest.raises(InputError, match="there is no such file"):
        files(settings, meshes)


def test_without_mujoco_the_message_gives_the_install_line(make, monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(InputError, match=r"pip install '.\[mujoco\]'"):
        make()


def test_importing_the_adapter_does_not_import_mujoco():
    code = "import sys, softgate.components.twin.mjcf; sys.exit('mujoco' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
