"""Everything that a scene's `params.yaml` can say."""

from pydantic import Field

from softgate.components.dynamics.settings import Accelerator
from softgate.components.scenes.capture.settings import (
    FrameSettings,
    HierarchySettings,
    NetworkSettings,
    SplatSettings,
    TrainingSettings,
    TrustSettings,
)
from softgate.components.seal.settings import SealSettings
from softgate.components.settings import Section
from softgate.pipelines.workspace.settings import FORMAT, RegistrySettings


class SceneSettings(Section):
    format: int = Field(default=FORMAT, ge=1)
    """The version of this workspace's layout. Leave it as it is."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds training."""
    accelerator: Accelerator = "cpu"
    """Where splats are drawn and fitted: cpu, gpu, or auto for a GPU if there is one."""
    frames: FrameSettings = Field(default_factory=FrameSettings)
    """How the cameras' frames are read."""
    splats: SplatSettings = Field(default_factory=SplatSettings)
    """The object, as fitted to each sequence's first frames."""
    hierarchy: HierarchySettings = Field(default_factory=HierarchySettings)
    """The clusters over the splats. With markers, each marker is a fine cluster."""
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    """The graph network and its integrator."""
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    """The two stages of training."""
    trust: TrustSettings = Field(default_factory=TrustSettings)
    """How often the gap between prediction and picture may end trust in a healthy sequence."""
    seal: SealSettings = Field(default_factory=SealSettings)
    """When the sealed sequences retire into training, and fresh ones take their place."""
    registry: RegistrySettings = Field(default_factory=RegistrySettings)
    """Where runs and versions are recorded."""
