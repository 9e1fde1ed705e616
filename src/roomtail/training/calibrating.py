"""The last stage of training: fitting the intervals on rooms and talkers that the weights have not met."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from roomtail.models.calibration import (
    HALL_T60,
    QUIET_SNR_DB,
    Calibration,
    Column,
    Outputs,
    processed_chance,
)
from roomtail.training.default_loss import cropped, mid_target
from roomtail.training.default_network import DefaultNetwork
from roomtail.training.recipe import Batch

Rows = NDArray[np.bool_]

# The scenes are harder than most recordings, which leaves a margin for rooms unlike those at hand.
_COVERAGE = 0.9
_FALSE_FLAG_SHARE = 0.02
# Real enhancers, rooms and above all halls vary more than the few that are at hand.
_LEAST_INTERVAL_SCALE, _LEAST_PROCESSED_DOUBT, _LEAST_HALL_DOUBT = 1.05, 0.6, 0.3
_FLAT_SPREAD = 100.0

_CROP_FRAMES = (240, 480, 784)
_SCENES_AT_ONCE = 16
_FEWEST_ROWS = 20
# Fewer rooms than this cannot show that an interval may be narrower.
_FEWEST_ROOMS_TO_NARROW = 30
_SEARCH_STEPS = 14

# Each interval: the fields of its ends, and the name of its true value.
_T60 = "t60_low", "t60_high", "t60"
_MID = "t60_mid_low", "t60_mid_high", "t60_mid"
_C50 = "c50_low_db", "c50_high_db", "c50_db"
_SNR = "snr_low_db", "snr_high_db", "snr_db"


def calibrate(network: DefaultNetwork, examples: Batch, *, is_adapted: bool = False) -> None:
    """Set the network's calibration. What the examples are too few to fit stays as it was.

    An adapted network has learned which rooms its user has, so it gets no prior.
    """
    settings = network.settings()
    calibration, thresholds = Calibration(**settings["calibration"]), dict(settings["thresholds"])
    if is_adapted:
        calibration = replace(calibration, usual_spread=_FLAT_SPREAD)
    outputs, truths = _judged(network, examples)
    log_t60s = network.grid.double().cpu().numpy()
    may_narrow = len(np.unique(truths["t60"])) >= _FEWEST_ROOMS_TO_NARROW

    def fit(name: str, least: float, most: float, interval: tuple[str, ...], rows: Rows) -> None:
        """Find by bisection the smallest value at which the interval holds the truth often enough."""
        nonlocal calibration
        low, high, truth = interval
        rows = rows & np.isfinite(truths[truth])
        if rows.sum() < _FEWEST_ROWS:
            return
        chosen, true = {key: output[rows] for key, output in outputs.items()}, truths[truth][rows]
        least = least if may_narrow else min(max(least, getattr(calibration, name)), most)
        for _ in range(_SEARCH_STEPS):
            tried = replace(calibration, **{name: (middle := (least + most) / 2)})
            values = tried.values(tried.belief(chosen, log_t60s), chosen)
            is_enough = np.mean((values[low] <= true) & (true <= values[high])) >= _COVERAGE
            least, most = (least, middle) if is_enough else (middle, most)
        calibration = replace(calibration, **{name: round(most, 4)})

    # Each doubt is fitted where it acts, and so on rows that are chosen by their estimates.
    is_plain, is_pooled = truths["processed"] != 1, truths["is_pooled"] == 1
    is_processed = ~is_plain & (processed_chance(outputs) > 0.5)
    is_hall = calibration.belief(outputs, log_t60s).t60 > HALL_T60
    # The scale rules short clips and the room's doubt long ones, but each moves the other a little.
    for _ in range(2):
        fit("interval_scale", _LEAST_INTERVAL_SCALE, 3, _T60, is_plain & ~is_hall & ~is_pooled)
        fit("room_doubt", 0.05, 0.7, _T60, is_plain & ~is_hall & is_pooled)
    fit("hall_doubt", _LEAST_HALL_DOUBT, 1, _T60, is_plain & is_hall)
    if "margins" in outputs:
        fit("processed_doubt", _LEAST_PROCESSED_DOUBT, 1.5, _T60, is_processed)
        is_quiet = outputs["levels_db"][:, 2] > QUIET_SNR_DB
        fit("mid_scale", 0.5, 5, _MID, is_plain)
        fit("c50_scale", 0.5, 5, _C50, is_plain)
        fit("snr_scale", 0.5, 5, _SNR, is_plain & ~is_quiet)
        if may_narrow and (truths["processed"] == 1).any():
            unprocessed = processed_chance(outputs)[truths["processed"] == 0]
            thresholds["processed_chance"] = float(
                np.quantile(unprocessed, 1 - _FALSE_FLAG_SHARE).clip(0.5, 0.7)
            )
    settings |= {"calibration": asdict(calibration), "thresholds": thresholds}


def _judged(network: DefaultNetwork, examples: Batch) -> tuple[Outputs, dict[str, Column]]:
    """The head's outputs and the true values, for the crops that would get an answer."""
    pieces = [
        piece
        for start in range(0, len(examples["features"]), _SCENES_AT_ONCE)
        for piece in _crops(
            network.eval(), {name: each[start : start + _SCENES_AT_ONCE] for name, each in examples.items()}
        )
    ]
    outputs, truths = (
        {name: torch.cat([each[name] for each in kind]).double().cpu().numpy() for name in kind[0]}
        for kind in zip(*pieces, strict=True)
    )
    is_answered = (truths["has_speech"] == 1) & (
        outputs["levels_db"][:, 2] > network.settings()["thresholds"]["poor_snr_db"]
    )
    return (
        {name: each[is_answered] for name, each in outputs.items()},
        {name: each[is_answered] for name, each in truths.items()},
    )


@torch.no_grad()
def _crops(network: DefaultNetwork, batch: Batch) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Outputs and true values for each window at several lengths, and for each scene's windows pooled."""
    windows = batch["features"].shape[1]
    of_scene = {
        "t60": batch["log_t60"].exp(),
        "t60_mid": mid_target(batch).exp(),
        "processed": batch["processed"],
    }
    for frames in _CROP_FRAMES:
        encoded = network.encoder(cropped(batch, 0, frames)[0])
        speech = encoded["speech"][:, 0].sigmoid()
        sums = encoded["sums"].sum(1) * speech
        for count in (1, windows) if frames == _CROP_FRAMES[-1] else (1,):
            c50_db, _, snr_db = batch["levels_db"].reshape(-1, count, 3).mean(1).T
            truths = {name: each.repeat_interleave(windows // count) for name, each in of_scene.items()}
            truths |= {"c50_db": c50_db, "snr_db": snr_db, "is_pooled": torch.full_like(c50_db, count > 1)}
            truths["has_speech"] = speech.reshape(-1, count).mean(1) > 0.5
            yield network.head(sums.unflatten(0, (-1, count)).sum(1)), truths
