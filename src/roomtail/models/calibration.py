"""From the network's outputs to values and 90 % intervals that hold in real rooms."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roomtail.results import OCTAVES_HZ

Column = NDArray[np.float64]
Outputs = dict[str, NDArray[np.float64]]
"""The head's outputs by name, each as (rows, size)."""

HALL_T60 = 1.2
QUIET_SNR_DB, QUIETEST_SNR_DB = 18.0, 28.0
LEVEL_LIMITS_DB = np.array([(-20, -25, -15), (50, 30, 45)], float)
"""The lowest and highest C50, DRR and SNR. Past them, no difference can be heard."""

# Late energy grows at least in proportion to T60.
C50_DB_PER_LOG_T60 = -10 / math.log(10)
INTERVAL_ENDS = np.array([0.05, 0.95])


class Belief(NamedTuple):
    """`t60` is the mean, which has the least squared error. The prior added `prior_pull` to `mean_log`."""

    t60: Column
    low: Column
    high: Column
    mean_log: Column
    prior_pull: Column


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """Doubts are in log T60, and add in quadrature to each side of the network's own interval."""

    usual_t60: float
    usual_spread: float
    unusual_weight: float
    """The prior is a bell in log T60 on this floor. Training dwells on rare rooms, and the bell gives usual
    rooms their weight back where evidence is thin. The floor lets clear evidence of any room win."""
    dead_weight: float = 0.0
    """Below `usual_t60` the bell falls no lower than this, or it would double a booth's T60."""
    interval_scale: float
    room_doubt: float
    """A room's own bias, which no amount of speech removes."""
    voice_doubt_s: float
    """Where a voice's own decay ends."""
    hall_doubt: float = 0.0
    """For each unit of log T60 past `HALL_T60`, where speech seldom pauses for long enough."""
    processed_doubt: float = 0.0
    """An enhancer hides the end of the decay, so this counts only upwards, and by the chance of one."""
    mid_scale: float = 1.0
    c50_scale: float = 1.0
    snr_scale: float = 1.0
    """These multiply the network's own margins."""
    quiet_doubt: float = 0.0
    """A decay or a talker's own hiss can hide faint noise. For each dB of SNR from `QUIET_SNR_DB` to
    `QUIETEST_SNR_DB`, the interval reaches this many dB higher."""

    def belief(self, outputs: Outputs, log_t60s: Column) -> Belief:
        as_trained = np.exp(outputs["log_p"])
        weights = as_trained * self.prior(log_t60s)
        weights /= weights.sum(1, keepdims=True)
        t60, mean_log = weights @ np.exp(log_t60s), weights @ log_t60s
        # The distribution is linear between grid points, so each step counts by the share of it below an end.
        below = np.cumsum(weights, 1) - weights / 2
        steps = (INTERVAL_ENDS[:, None, None] - below[:, :-1]) / (below[:, 1:] - below[:, :-1] + 1e-300)
        ends = log_t60s[0] + (log_t60s[1] - log_t60s[0]) * steps.clip(0, 1).sum(2)
        margins = np.hypot(self.interval_scale * (ends - np.log(t60)), self.room_doubt)
        low, high = self._interval(t60, margins, outputs)
        return Belief(t60, low, high, mean_log, mean_log - as_trained @ log_t60s)

    def prior(self, log_t60s: Column) -> Column:
        bell = np.exp(-0.5 * ((log_t60s - math.log(self.usual_t60)) / self.usual_spread) ** 2)
        least = self.dead_weight * (log_t60s < math.log(self.usual_t60))
        return np.asarray(np.maximum(bell, least) + self.unusual_weight)

    def values(self, belief: Belief, outputs: Outputs) -> dict[str, Column]:
        """The fields of an `Estimate` that these outputs give, each with a value for every row."""
        c50_db, drr_db, snr_db = outputs["levels_db"].T
        c50_db = c50_db + C50_DB_PER_LOG_T60 * belief.prior_pull
        octaves = np.exp(belief.mean_log + outputs["octaves"].T)
        values = {"t60": belief.t60, "t60_low": belief.low, "t60_high": belief.high}
        values |= {f"t60_{hz}": t60 for hz, t60 in zip(OCTAVES_HZ, octaves, strict=True)}
        values |= {"c50_db": c50_db, "drr_db": drr_db, "snr_db": snr_db}
        if "margins" in outputs:
            mid_margins, c50_margins, snr_margins = np.exp(outputs["margins"].T).reshape(3, 2, -1)
            hidden_db = self.quiet_doubt * (snr_db.clip(QUIET_SNR_DB, QUIETEST_SNR_DB) - QUIET_SNR_DB)
            mid = np.exp(belief.mean_log + outputs["mid"][:, 0])
            low, high = self._interval(mid, self.mid_scale * mid_margins, outputs)
            values |= {
                "t60_mid": mid,
                "t60_mid_low": low,
                "t60_mid_high": high,
                "c50_low_db": c50_db - self.c50_scale * c50_margins[0],
                "c50_high_db": c50_db + self.c50_scale * c50_margins[1],
                "snr_low_db": snr_db - self.snr_scale * snr_margins[0],
                "snr_high_db": snr_db + self.snr_scale * snr_margins[1] + hidden_db,
                "sti": outputs["sti"][:, 0].clip(0, 1),
            }
        return values

    def _interval(self, t60: Column, margins: Column, outputs: Outputs) -> tuple[Column, Column]:
        hall = self.hall_doubt * np.log(np.maximum(t60 / HALL_T60, 1))
        below, above = np.hypot(margins, np.hypot(self.voice_doubt_s / t60, hall))
        above = np.hypot(above, self.processed_doubt * processed_chance(outputs))
        return t60 * np.exp(-below), t60 * np.exp(above)


def processed_chance(outputs: Outputs) -> Column:
    return chance(outputs["processed"][:, 0]) if "processed" in outputs else np.zeros(len(outputs["log_p"]))


def chance(log_odds: NDArray[np.floating]) -> Column:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
