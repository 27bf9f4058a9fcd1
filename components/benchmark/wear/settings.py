"""The limits that the maintenance monitor must meet."""

from pydantic import Field

from softgate.components.settings import Section


class WearReleaseSettings(Section):
    min_caught_share: float = Field(default=0.7, ge=0, le=1)
    """The least share of worn runs with no alarm before the onset, and one before the limit."""
    max_delay_ratio: float = Field(default=1.25, gt=0)
    """The alarm's delay over that of a tuned ARX CUSUM, and of a plain chart, with as many false alarms."""
    min_named_share: float = Field(default=0.7, ge=0, le=1)
    """The least share of the alarms that name a kind whose part and kind are right, 30 s on."""
    min_time_left_coverage: float = Field(default=0.7, ge=0, le=1)
    """The least share of true times left that lie inside their 90% intervals."""
    max_interval_score_ratio: float = Field(default=1.25, gt=0)
    """Those intervals' score over that of the best constant interval."""
    min_cosine: float = Field(default=0.5, ge=-1, le=1)
    """Between the forecast and the true effect of wear, for each kind."""
    max_size_factor: float = Field(default=2.5, gt=1)
    """The most by which the forecast effect may be too large or too small, for each kind."""
    max_realism_auc: float = Field(default=0.6, ge=0.5, le=1)
    """Of a classifier between real logs and augmented ones with no wear."""
