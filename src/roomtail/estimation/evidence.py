"""Every call of a model: from windows to evidence, and from sums of evidence to an estimate of a channel."""

import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roomtail.audio import Samples
from roomtail.estimation.windows import ANY_SPEECH_S, COUNTS, ENERGY, IMPULSE_ENERGY, SOUND_S, Window
from roomtail.models import Evidence, Model, ModelChoice, load_model
from roomtail.results import OUT_OF_RANGE_S, SAMPLE_RATE, Estimate, ModelError, Status

Sums = NDArray[np.float64]
"""Along its last axis, a channel's `windows.COUNTS` and then the model's evidence. Both add over time."""

STEP_SAMPLES = 2 * SAMPLE_RATE
"""The time resolution of the track and of the change detector."""

MIN_SOUND_S = 1.0
IMPULSE_SHARE = 0.98
MAX_IMPULSE_RECORDING_S = 30

_OUT_OF_RANGE_INTERVAL = (1.5 * OUT_OF_RANGE_S, OUT_OF_RANGE_S, 2.25 * OUT_OF_RANGE_S)
"""Stands in for the T60 of a room that is out of range when it is compared with others. It is never shown."""

SILENT = Estimate(status=Status.NO_SPEECH, message="the audio is silent")
_NO_SPEECH = Estimate(status=Status.NO_SPEECH, message="no speech was heard")
_TOO_SHORT = Estimate(status=Status.TOO_SHORT, message="under one second of sound")
_IMPULSE = Estimate(
    status=Status.NO_SPEECH,
    message="this sounds like a clap or an impulse response, not speech: use `roomtail measure`",
    is_impulse=True,
)


class Steps(NamedTuple):
    """Consecutive short stretches of a recording. Digital silence may leave gaps between them."""

    starts_s: list[float]
    ends_s: list[float]
    sums: Sums
    """Of shape (steps, channels, values)."""


class SpeechGated:
    """A model that has no speech detector, behind that of the default model. Both hear the same audio.

    The detector's windows are longer than the model's. Its unfinished window is heard again each time it
    grows, and only the increase goes into the evidence. The sum is then the same as from the detector alone.
    """

    def __init__(self, model: Model, detector: Any) -> None:
        self.name, self.window_samples, self.hop_samples = model.name, model.window_samples, model.hop_samples
        self._model, self._detector = model, detector
        self._nothing = np.zeros(0, np.float32), 0 * detector.hear(np.zeros(1, np.float32), None)[0]

    def hear(self, window: Samples, memory: Any) -> tuple[Evidence, Any]:
        own_memory, (samples, counted) = memory or (None, self._nothing)
        overlap = max(self.window_samples - self.hop_samples, 0) if memory else 0
        samples, size = np.concatenate([samples, window[overlap:]]), self._detector.window_samples
        pieces = [samples[start : start + size] for start in range(0, len(samples), size)]
        heard = [self._detector.hear(piece, None)[0] for piece in pieces]
        evidence, own_memory = self._model.hear(window, own_memory)
        growing = (pieces[-1], heard[-1]) if len(samples) % size else self._nothing
        return np.concatenate([evidence, sum(heard) - counted]), (own_memory, growing)

    def conclude(self, evidence: Evidence) -> Estimate:
        own, detected = np.split(evidence, [-len(self._nothing[1])])
        return self._model.conclude(own) if self._detector.hears_speech(detected) else _NO_SPEECH


def as_model(model: ModelChoice | Model) -> Model:
    """Load a model by its name or path, with a speech detector if it has none. A `Model` is used as it is."""
    if not isinstance(model, str | os.PathLike):
        return model
    loaded = load_model(model)
    return loaded if hasattr(loaded, "hears_speech") else SpeechGated(loaded, load_model("default"))


def hears_steps(model: Model) -> bool:
    """Whether the model hears many windows in one call, and splits their evidence into steps."""
    return bool(getattr(model, "hear_steps", None)) and model.window_samples == model.hop_samples


def hear_together(model: Any, windows: Sequence[Window]) -> list[Steps]:
    """Hear whole windows with a model that `hears_steps`."""
    sounds = {id(sound): sound.samples for window in windows for sound in window.sounds if sound}
    heard = dict(
        zip(sounds, model.hear_steps(list(sounds.values()), STEP_SAMPLES) if sounds else [], strict=True)
    )
    all_steps = [_steps(window, [heard.get(id(sound)) for sound in window.sounds]) for window in windows]
    if hasattr(model, "speech_s"):
        for sums in (steps.sums for steps in all_steps if steps.sums.shape[1] > 1):
            sums[..., ANY_SPEECH_S] = model.speech_s(sums[..., len(COUNTS) :]).max(axis=1, keepdims=True)
    return all_steps


def hear_steps_apart(model: Any, window: Window) -> Sums:
    """Hear each step of a window by itself, so that none is coloured by another room in the same window."""
    heard = {}
    for key, samples in {id(sound): sound.samples for sound in window.sounds if sound}.items():
        pieces = np.split(samples, range(STEP_SAMPLES, len(samples), STEP_SAMPLES))
        heard[key] = np.concatenate(model.hear_steps(pieces, STEP_SAMPLES))
    return _steps(window, [heard.get(id(sound)) for sound in window.sounds]).sums


def hear_alone(model: Model, window: Window, memories: Sequence[Any]) -> tuple[Steps, list[Any]]:
    """Hear a window as one step. Take and return the model's memory of each channel."""
    heard: dict[tuple[int, int], tuple[Any, Any]] = {}
    evidence, next_memories = [], []
    for sound, continues, kept in zip(window.sounds, window.continues, memories, strict=True):
        memory = kept if continues else None
        if sound and (id(sound), id(memory)) not in heard:
            heard[id(sound), id(memory)] = model.hear(sound.samples, memory)
        row, memory = heard.get((id(sound), id(memory)), (None, None))
        evidence.append(None if row is None else np.reshape(row, (1, -1)))
        next_memories.append(memory)
    return _steps(window, evidence), next_memories


def _steps(window: Window, evidence: Sequence[Any]) -> Steps:
    """Join each channel's counts with its evidence of shape (steps, values), which is None for silence."""
    width = next(rows.shape[1] for rows in evidence if rows is not None)
    sums = np.zeros((len(window.edges_s) - 1, len(window.sounds), len(COUNTS) + width))
    for channel, (sound, rows) in enumerate(zip(window.sounds, evidence, strict=True)):
        if sound:
            sums[:, channel, : len(COUNTS)] = sound.counts
            target = sums[sound.first_step :, channel, len(COUNTS) :]
            target[: len(rows)] = rows[: len(target)]
            if len(rows) > len(target):  # A late start was rounded up to the next step.
                target[-1] += rows[len(target) :].sum(axis=0)
    return Steps(window.edges_s[:-1], window.edges_s[1:], sums)


def conclude_rows(model: Model, rows: Sequence[Sums]) -> list[Estimate]:
    """Return an estimate for each channel's sums. Silence, claps and sounds under 1 s skip the model."""
    refusals = [_refusal(row[: len(COUNTS)].tolist()) for row in rows]
    asked = [row[len(COUNTS) :] for row, refusal in zip(rows, refusals, strict=True) if not refusal]
    if asked and hasattr(model, "conclude_many"):
        answers = iter(model.conclude_many(np.array(asked)))
    else:
        answers = map(model.conclude, asked)
    return [refusal or _checked(model, next(answers)) for refusal in refusals]


def t60_intervals(model: Model, sums: Sums) -> NDArray[np.float64]:
    """Return T60 and its interval's ends along the last axis, with NaN where there is none."""
    rows = sums.reshape(-1, sums.shape[-1])
    intervals = np.full((len(rows), 3), np.nan)
    asked = [i for i, counts in enumerate(rows[:, : len(COUNTS)].tolist()) if not _refusal(counts)]
    if asked and hasattr(model, "t60_many"):
        intervals[asked] = model.t60_many(rows[asked, len(COUNTS) :])
        asked = [i for i in asked if math.isnan(intervals[i, 0])]  # Some of these may be out of range.
    if asked:
        intervals[asked] = [t60_interval(each) for each in conclude_rows(model, list(rows[asked]))]
    return intervals.reshape(*sums.shape[:-1], 3)


def t60_interval(estimate: Estimate) -> tuple[float, ...]:
    """Return T60 and its interval's ends for comparing rooms, with NaN for what is missing."""
    if estimate.status == Status.OUT_OF_RANGE:
        return _OUT_OF_RANGE_INTERVAL
    return tuple(
        math.nan if t60 is None else t60 for t60 in (estimate.t60, estimate.t60_low, estimate.t60_high)
    )


def _refusal(counts: list[float]) -> Estimate | None:
    if not counts[SOUND_S]:
        return SILENT
    if counts[IMPULSE_ENERGY] > IMPULSE_SHARE * counts[ENERGY] and counts[SOUND_S] < MAX_IMPULSE_RECORDING_S:
        return _IMPULSE
    return _TOO_SHORT if round(counts[SOUND_S], 9) < MIN_SOUND_S else None


def _checked(model: Model, estimate: Estimate) -> Estimate:
    if estimate.status == Status.OK and not 0 < (estimate.t60 or 0) < math.inf:
        raise ModelError(f"the model {model.name} answered ok with a T60 of {estimate.t60}")
    return estimate
