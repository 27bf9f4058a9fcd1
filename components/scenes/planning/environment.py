"""Gymnasium environments over a scene's model. They need the `gymnasium` extra."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softgate.components.scenes.model import SceneModel
from softgate.components.scenes.planning.episodes import ACTIONS, Episodes, Observation
from softgate.components.scenes.planning.motion import TOLERANCE_M
from softgate.components.scenes.planning.shapes import Goal

try:
    import gymnasium
    from gymnasium.spaces import Box, Dict, Space
    from gymnasium.vector import AutoresetMode, VectorEnv
    from gymnasium.vector.utils import batch_space
except ImportError as error:
    raise ImportError(
        "The environments need Gymnasium. Install it with `pip install '.[gymnasium]'`."
    ) from error

__all__ = ["Goal", "SceneEnv", "SceneModel", "SceneVectorEnv"]

_SECONDS = 10.0


def _spaces(episodes: Episodes) -> tuple[Space, Space]:
    seen = episodes.observed()
    boxes = {name: Box(-most, most, seen[name].shape[1:]) for name, most in episodes.BOUNDS.items()}
    return Dict(dict(boxes)), Box(-1.0, 1.0, (ACTIONS,))


def _metadata(model: SceneModel, render_mode: str | None) -> dict[str, Any]:
    if render_mode not in (None, "rgb_array"):
        raise ValueError(f"render_mode is {render_mode!r}, and must be None or 'rgb_array'")
    return {"render_modes": ["rgb_array"], "render_fps": model.rig.description.rate_hz}


class SceneEnv(gymnasium.Env[Observation, NDArray]):
    """The task of bringing the object to a goal shape, as a Gymnasium environment. A step is one frame of the scene.

    Args:
        model: from `SceneModel.load`.
        goals: each episode draws one.
        joints: (joints + 1,) the angles at which each episode starts, and last the gripper's opening.
        start: the object's first shape, as a sequence's folder or a `.ply` file. By default it is the model's own.
        seconds: after which an episode is truncated.
        tolerance: the mean distance from the goal, in metres, at which an episode terminates.
        render_mode: "rgb_array" for the cameras' views side by side.

    Raises:
        ValueError: there is no goal, or `joints` has the wrong length or is not finite.
        InputError: the scene has no robot, `start` cannot be read, a joint is past its limit, or `joints` is not in
            radians and metres.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        model: SceneModel,
        goals: Sequence[Goal],
        joints: ArrayLike,
        *,
        start: Path | str | None = None,
        seconds: float = _SECONDS,
        tolerance: float = TOLERANCE_M,
        render_mode: str | None = None,
    ) -> None:
        self.metadata, self.render_mode = _metadata(model, render_mode), render_mode
        self._episodes = Episodes(model, goals, joints, start, seconds, tolerance, 1)
        self.observation_space, self.action_space = _spaces(self._episodes)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Observation, dict]:
        super().reset(seed=seed)
        self._episodes.restart(np.ones(1, np.bool_), self.np_random)
        return self._seen()

    def step(self, action: NDArray) -> tuple[Observation, float, bool, bool, dict]:
        episodes = self._episodes
        episodes.step(np.asarray(action)[None])
        observation, info = self._seen()
        return observation, -info["distance"], bool(episodes.reached[0]), bool(episodes.overdue[0]), info

    def render(self) -> Any:
        return self._episodes.drawn(0) if self.render_mode else None

    def _seen(self) -> tuple[Observation, dict]:
        observation = {name: each[0] for name, each in self._episodes.observed().items()}
        return observation, {"distance": float(self._episodes.distances[0])}


class SceneVectorEnv(VectorEnv):
    """Many of `SceneEnv`, simulated as one batch. An episode that has ended is reset by the next step.

    Args:
        num_envs: how many. The other arguments are those of `SceneEnv`.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        model: SceneModel,
        goals: Sequence[Goal],
        joints: ArrayLike,
        num_envs: int,
        *,
        start: Path | str | None = None,
        seconds: float = _SECONDS,
        tolerance: float = TOLERANCE_M,
        render_mode: str | None = None,
    ) -> None:
        self.metadata = _metadata(model, render_mode) | {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs, self.render_mode = num_envs, render_mode
        self._episodes = Episodes(model, goals, joints, start, seconds, tolerance, num_envs)
        self.single_observation_space, self.single_action_space = _spaces(self._episodes)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._ended = np.zeros(num_envs, np.bool_)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Observation, dict]:
        super().reset(seed=seed)
        self._ended = np.zeros(self.num_envs, np.bool_)
        self._episodes.restart(~self._ended, self.np_random)
        return self._episodes.observed(), self._info()

    def step(self, actions: NDArray) -> tuple[Observation, NDArray, NDArray, NDArray, dict]:
        episodes, going = self._episodes, ~self._ended
        episodes.step(np.asarray(actions))
        episodes.restart(self._ended, self.np_random)
        reached, overdue = episodes.reached & going, episodes.overdue & going
        self._ended = reached | overdue
        return episodes.observed(), np.where(going, -episodes.distances, 0.0), reached, overdue, self._info()

    def render(self) -> Any:
        return tuple(map(self._episodes.drawn, range(self.num_envs))) if self.render_mode else None

    def _info(self) -> dict:
        return {"distance": self._episodes.distances.copy(), "_distance": np.ones(self.num_envs, np.bool_)}


gymnasium.register(
    "softgate/Scene-v0", f"{__name__}:SceneEnv", vector_entry_point=f"{__name__}:SceneVectorEnv"
)
