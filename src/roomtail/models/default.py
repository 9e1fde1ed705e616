"""The default and large models: the room's values with their intervals, or reasons to give none."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roomtail.features.echo import without_echoes
from roomtail.features.mel import MelFrontEnd, aligned
from roomtail.models.calibration import Belief, Calibration, Outputs, chance, processed_chance
from roomtail.models.onnx_file import OnnxFile
from roomtail.models.protocol import Evidence
from roomtail.results import DECAY_FLOOR_DB, OCTAVES_HZ, SAMPLE_RATE, Estimate, Flag, Status

Floats = NDArray[np.float32]

FRAMES_PER_STEP = 8
"""The network gives one vector for this many frames of features."""
SHORTEST_WINDOW_SAMPLES = SAMPLE_RATE // 2
LEAST_SPEECH_S = 0.3
PADDING_AMPLITUDE = 1e-5
"""What a lossy codec makes of digital silence stays this far under the window's peak."""

# No voice, room or noise falls this far between 3 and 4.7 kHz, but a telephone or an 8 kHz file does.
_NARROWBAND_DROP_DB = 25.0
# Past this many frames in one call of the network, its arrays no longer fit a core's cache.
_BATCH_FRAMES = 1000

# Evidence is the network's sums, followed by these amounts in seconds. `_SPEECH` counts each window by its
# chance of speech, and `_ACTIVE` only the time in which someone speaks.
_SECONDS = _SOUND, _SPEECH, _ACTIVE, _SURELY_ACTIVE, _NARROWBAND = range(-5, 0)

_NO_SPEECH = Estimate(status=Status.NO_SPEECH, message="no speech was heard")
_TOO_NOISY = Estimate(status=Status.TOO_NOISY, message="the noise hides the room's decay")
_TOO_LONG = Estimate(status=Status.OUT_OF_RANGE, message="the decay is too long to tell from speech")


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    unlikely_speech: float = 0.0
    """A window with a lower chance of speech is left out, or minutes of music would outweigh a sentence."""
    likely_speech: float
    likely_speech_s: float = math.inf
    """There is speech if its chance averages `likely_speech`, in no more sound than this. Longer speech is
    nearly always sure somewhere, while a song can stay likely throughout."""
    sure_speech: float
    sure_speech_s: float
    """There is also speech if its chance passes `sure_speech` while someone speaks for this long."""
    hopeless_snr_db: float
    poor_snr_db: float
    useless_interval_ratio: float
    """Noise hides the room under the hopeless SNR, or under the poor one with so wide an interval."""
    longest_t60: float
    longest_t60_low: float
    """A room is out of range if its T60, or the low end of its interval, is past these."""
    held_log_odds: float
    processed_chance: float = 0.5


class DefaultModel:
    """Beyond the `Model` protocol, it works in batches, and says when evidence has no speech."""

    def __init__(self, name: str, file: OnnxFile) -> None:
        self.name, self.file, settings = name, file, file.settings
        self.window_samples = self.hop_samples = settings["window_s"] * SAMPLE_RATE
        self.front_end = MelFrontEnd(**settings["front_end"])
        self.calibration = Calibration(**settings["calibration"])
        self.thresholds = Thresholds(**settings["thresholds"])
        self.log_t60s = np.linspace(*settings["log_t60_grid"])
        self.encoder_outputs, self.head_outputs = (
            _places(settings[f"{half}_outputs"]) for half in ("encoder", "head")
        )
        self._no_sums = np.zeros((1, settings["encoder_outputs"]["sums"]), np.float32)
        self._no_features = np.zeros((1, 1, self.front_end.bands), np.float32)
        self._evidence_size = self._no_sums.size + len(_SECONDS)
        self._edge = np.searchsorted(self.front_end.centres_hz, [2300, 3000, 4100, 4700])

        # A format 1 graph adds up its steps itself, and takes one window at a time.
        self.hear_steps = self._hear_steps if settings["takes_batches"] else None

    def hear(self, window: Floats, memory: Any) -> tuple[Evidence, None]:
        return self._hear_steps([window], len(window))[0][0], None

    def _hear_steps(self, windows: Sequence[Floats], step_samples: int) -> list[Evidence]:
        """For each window, (steps, evidence): its evidence shared out in time. The last step may be short.

        The network hears the whole window at once, so each step is coloured by its neighbours. Windows of one
        length share calls of the network.
        """
        rows = [np.zeros((-(-len(window) // step_samples), self._evidence_size)) for window in windows]
        spans = {
            index: span
            for index, window in enumerate(windows)
            if len(span := _sound_in(window)) >= SHORTEST_WINDOW_SAMPLES
        }
        features = self._features([windows[index][span.start : span.stop] for index, span in spans.items()])
        for (index, span), levels, vectors in zip(
            spans.items(), features, self._encoded(features), strict=True
        ):
            shares = _shares(len(rows[index]), step_samples, span, len(vectors))
            self._fill(rows[index], shares, vectors, len(span) / SAMPLE_RATE, self._is_narrowband(levels))
        return rows

    def hears_speech(self, evidence: Evidence) -> Any:
        """Whether one row of evidence, or each of several, holds speech."""
        limits = self.thresholds
        sound_s, speech_s, active_s, surely_active_s, _ = evidence.T[_SOUND:]
        is_likely = (speech_s > limits.likely_speech * sound_s) & (active_s > LEAST_SPEECH_S)
        return is_likely & (sound_s <= limits.likely_speech_s) | (surely_active_s >= limits.sure_speech_s)

    def speech_s(self, evidence: Evidence) -> NDArray[np.float64]:
        """The seconds in which someone speaks, for each row. A format 1 model cannot tell, and gives 0."""
        return evidence[..., _ACTIVE] * ("activity" in self.encoder_outputs)

    def conclude(self, evidence: Evidence) -> Estimate:
        return self.conclude_many(evidence[None])[0]

    def conclude_many(self, rows: Evidence) -> list[Estimate]:
        rows = np.asarray(rows)
        estimates = [_NO_SPEECH] * len(rows)
        if not len(with_speech := np.flatnonzero(self.hears_speech(rows))):
            return estimates
        rows = rows[with_speech]
        outputs = self.judged(rows)
        belief = self.calibration.belief(outputs, self.log_t60s)
        is_too_noisy, is_too_long = self._refusals(belief, outputs)
        values = self.calibration.values(belief, outputs)
        if "activity" in self.encoder_outputs:
            values["speech_s"] = rows[:, _ACTIVE]
        is_held = outputs["held"] > self.thresholds.held_log_odds
        is_held[:, -1] &= rows[:, _NARROWBAND] <= rows[:, _SPEECH] / 2
        is_processed = processed_chance(outputs) > self.thresholds.processed_chance
        decays_db = outputs["decay_db"].clip(DECAY_FLOOR_DB, 0) if "decay_db" in outputs else None
        for row, numbers in enumerate(np.array(list(values.values())).T.tolist()):
            fields: dict[str, Any] = dict(zip(values, numbers, strict=True))
            fields |= {
                f"t60_{hz}": None
                for hz, held in zip(OCTAVES_HZ, is_held[row].tolist(), strict=True)
                if not held
            }
            if decays_db is not None:
                fields["decay_db"] = tuple(map(tuple, decays_db[row].reshape(len(OCTAVES_HZ), -1).tolist()))
            found = Estimate(status=Status.OK, flags=(Flag.PROCESSED,) if is_processed[row] else (), **fields)
            estimates[with_speech[row]] = (
                _TOO_NOISY if is_too_noisy[row] else _TOO_LONG if is_too_long[row] else found
            )
        return estimates

    def t60_many(self, rows: Evidence) -> NDArray[np.float64]:
        """(rows, 3): T60 and the ends of its interval, or NaN where `conclude` would refuse."""
        rows = np.asarray(rows)
        found = np.full((len(rows), 3), np.nan)
        if (has_speech := self.hears_speech(rows)).any():
            outputs = self.judged(rows[has_speech])
            belief = self.calibration.belief(outputs, self.log_t60s)
            found[has_speech] = np.where(
                np.logical_or(*self._refusals(belief, outputs)), np.nan, belief[:3]
            ).T
        return found

    def judged(self, rows: Evidence) -> Outputs:
        """The head's outputs for rows of evidence that hold speech."""
        # More speech than the network was trained to weigh still refines the averages, but not their weight.
        excess = np.maximum(rows[:, _SPEECH, None] / self.file.settings["longest_trained_s"], 1)
        sums = (rows[:, : self._no_sums.size] / excess).astype(np.float32)
        joined = self._run("sums", sums)[:, 0].astype(float)
        return {name: joined[:, place] for name, place in self.head_outputs.items()}

    def _refusals(self, belief: Belief, outputs: Outputs) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        limits = self.thresholds
        is_useless = belief.high > limits.useless_interval_ratio * belief.low
        is_too_noisy = outputs["levels_db"][:, 2] < np.where(
            is_useless, limits.poor_snr_db, limits.hopeless_snr_db
        )
        return is_too_noisy, (belief.t60 > limits.longest_t60) | (belief.low > limits.longest_t60_low)

    def _features(self, sounds: list[Floats]) -> list[Floats]:
        contrast, period_samples = (
            self.file.settings["echo_contrast"],
            self.file.settings["alignment_samples"],
        )
        sounds = without_echoes(sounds, contrast) if contrast else sounds
        return [
            self.front_end(aligned(sound, period_samples) if period_samples else sound) for sound in sounds
        ]

    def _encoded(self, features: list[Floats]) -> list[Floats]:
        """The encoder's vectors for each window's features."""
        by_length = defaultdict(list)
        for index, levels in enumerate(features):
            by_length[len(levels)].append(index)
        vectors: dict[int, Floats] = {}
        for frames, indices in by_length.items():
            together = max(_BATCH_FRAMES // frames, 1)
            for start in range(0, len(indices), together):
                batch = indices[start : start + together]
                vectors.update(
                    zip(batch, self._run("features", np.array([features[i] for i in batch])), strict=True)
                )
        return [vectors[index] for index in range(len(features))]

    def _fill(
        self, rows: Evidence, shares: Floats, vectors: Floats, sound_s: float, is_narrowband: bool
    ) -> None:
        """Set the evidence of a window's steps, from their shares of the encoder's vectors."""
        places, vector_s = self.encoder_outputs, sound_s / len(vectors)
        speech = 0.5 + 0.5 * math.tanh(vectors[0, places["speech"].start] / 2)
        steps_s = active_s = shares.sum(1) * vector_s
        if "activity" in places:
            active_s = shares @ chance(vectors[:, places["activity"].start]) * vector_s
        # Weighting by the chance of speech keeps music and noise from diluting what speech there is.
        weight = speech if speech >= self.thresholds.unlikely_speech else 0.0
        rows[:, :_SOUND] = shares @ vectors[:, places["sums"]] * weight
        is_sure = speech > self.thresholds.sure_speech
        rows.T[_SOUND:] = (
            steps_s,
            speech * steps_s,
            weight * active_s,
            is_sure * active_s,
            is_narrowband * speech * steps_s,
        )

    def _is_narrowband(self, features: NDArray[np.float32]) -> bool:
        first, below_end, above_start, end = self._edge.tolist()
        power = np.exp(features[::4, first:end]).sum(axis=0).tolist()
        below, above = power[: below_end - first], power[above_start - first :]
        return 10 * math.log10(sum(below) / len(below) / min(above)) > _NARROWBAND_DROP_DB

    def _run(self, name: str, given: NDArray[np.float32]) -> NDArray[np.float32]:
        """The half of the graph that takes this input, on a batch, as (batch, steps, outputs)."""
        inputs = {
            "listening": np.array(name == "features"),
            "features": self._no_features,
            "sums": self._no_sums,
        }
        if self.file.settings["takes_batches"]:
            return self.file.run(**inputs | {name: given})[0]
        return np.stack([self.file.run(**inputs | {name: one[None]})[0] for one in given])[:, None]


def from_file(name: str, file: OnnxFile) -> DefaultModel:
    return DefaultModel(name, file)


def _places(sizes: dict[str, int]) -> dict[str, slice]:
    ends = accumulate(sizes.values())
    return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}


def _shares(steps: int, step_samples: int, span: range, vectors: int) -> NDArray[np.float32]:
    """(steps, vectors): how much of each vector falls in each step. The vectors fill the span evenly."""
    edges = [(step * step_samples - span.start) * vectors / len(span) for step in range(steps + 1)]
    before = np.minimum(
        np.maximum(np.array(edges, np.float32)[:, None] - np.arange(vectors, dtype=np.float32), 0), 1
    )
    return before[1:] - before[:-1]


def _sound_in(window: Floats) -> range:
    """The samples between any padding at the ends."""
    least = PADDING_AMPLITUDE * (window.max() - window.min())
    if min(np.ptp(window[:160]), np.ptp(window[-160:])) > least:
        return range(len(window))
    moving = np.flatnonzero(np.abs(np.diff(window)) > least)
    return range(moving[0], moving[-1] + 2) if len(moving) else range(0)
