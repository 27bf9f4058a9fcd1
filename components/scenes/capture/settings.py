"""The sections of a scene's `params.yaml`."""

from typing import Self

from pydantic import Field, model_validator

from softgate.components.settings import Section


class FrameSettings(Section):
    width: int = Field(default=160, ge=16, le=4096)
    """Frames are scaled down to this many pixels across."""


class SplatSettings(Section):
    count: int = Field(default=1000, ge=50, le=200_000)
    """The splats that make up the object."""
    steps: int = Field(default=120, ge=1)
    """Optimiser steps that fit the splats to each sequence's first frames; raise it with the count."""


class HierarchySettings(Section):
    fine: int = Field(default=48, ge=8, le=2000)
    """Clusters of splats, which the simulator moves: about 30 for a rope and 60 for a cloth."""
    coarse: int = Field(default=8, ge=2)
    """Coarse clusters, each of which groups some fine ones."""
    neighbours: int = Field(default=8, ge=2, le=16)
    """Each cluster's neighbours in the rest shape: 4 for a rope, and 8 for a sheet or a solid."""

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if self.fine <= max(self.coarse, self.neighbours):
            raise ValueError("fine must be above both coarse and neighbours")
        return self


class NetworkSettings(Section):
    width: int = Field(default=48, ge=4, le=1024)
    """The graph network's hidden units."""
    layers: int = Field(default=2, ge=1, le=32)
    """Its rounds of message passing."""
    substep_ms: float = Field(default=0.8, ge=0.05, le=5)
    """The integrator's time step. The stiffest material that can be learnt goes with its inverse square."""


class TrainingSettings(Section):
    stride: int = Field(default=5, ge=1)
    """The first stage runs the network once in this many frames, on rollouts that lengthen."""
    coarse_steps: int = Field(default=200, ge=0)
    """Optimiser steps of that first stage; 0 leaves it out."""
    steps: int = Field(default=200, ge=1)
    """Optimiser steps of the second stage, which runs the network in every frame."""
    window: int = Field(default=20, ge=2)
    """The frames in one rollout of the second stage."""
    batch: int = Field(default=7, ge=1)
    """The rollouts in each optimiser step."""
    pictures: int = Field(default=4, ge=0)
    """The pictures that are rendered and compared with the footage in each step."""
    momentum: float = Field(default=0.1, ge=0)
    """The weight of the consistency between the two levels of clusters."""
    restraint: float = Field(default=0.05, ge=0)
    """Pulls the network towards a uniform material. Raise it if training sequences fit far better than unseen ones."""
    learning_rate: float = Field(default=0.003, gt=0)
    """The optimiser's step size."""


class TrustSettings(Section):
    hedge_share: float = Field(default=0.02, gt=0, le=0.25)
    """The share of frames out of trust. A tenth of that may be in fallback."""
