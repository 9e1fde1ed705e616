"""People talking in a room: every kind of voice, alone, in turns or all at once."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from roomtail.results import SAMPLE_RATE
from roomtail.simulation.corpus import Corpus
from roomtail.simulation.levels import active_blocks
from roomtail.simulation.rooms import Room, from_elsewhere
from roomtail.simulation.signals import (
    Signal,
    amplitude,
    change_speed,
    convolve,
    draw_curve,
    equaliser,
    from_frames,
    log_uniform,
    to_frames,
    unit_power,
    white_noise,
)
from roomtail.simulation.sources import Recording

LEAD_SAMPLES = SAMPLE_RATE // 2
"""Speech before a clip starts, so that the room is already ringing."""

_BEFORE_DIRECT_S = 0.0025


@dataclass(frozen=True)
class Talk:
    """For each position in the room, its response and its dry speech as (clips, `LEAD_SAMPLES` + samples)."""

    responses: list[Signal]
    dry: list[Signal]
    talkers: list[str]
    is_sung: bool = False

    def heard(self, late_t60: float = np.inf, early_s: float = 0.05) -> Signal:
        """What the microphone gets. `late_t60` makes all after `early_s` die away that much faster."""
        wet = (
            convolve(dry, _damped(response, late_t60, early_s))[:, LEAD_SAMPLES : dry.shape[1]]
            for dry, response in zip(self.dry, self.responses, strict=True)
        )
        return reduce(np.add, wet)

    def speaking(self) -> NDArray[np.bool_]:
        """(clips, blocks): whether anyone speaks in each tenth of a second."""
        blocks = [[active_blocks(clip[LEAD_SAMPLES:]) for clip in dry] for dry in self.dry]
        return np.asarray(np.any(blocks, axis=0))


def draw_talk(
    rng: Generator, corpus: Corpus, room: Room, samples: int, clips: int, at_once: int | None = None
) -> Talk:
    """`at_once` is how many people talk throughout. Unless it is given, most scenes have one talker."""
    is_sung = bool(corpus.singing) and not at_once and room.labels.t60 > 0.3 and rng.random() < 0.08
    takes_turns = not at_once and rng.random() < 0.07
    at_once = at_once or (int(rng.integers(2, 5)) if not takes_turns and rng.random() < 0.05 else 1)
    responses, dry, groups = [], [], []
    for position in range(at_once + takes_turns):
        talkers = [corpus.draw_talker(rng, room.labels.t60, sings=is_sung) for _ in range(clips)]
        if rng.random() < 0.4:
            talkers = talkers[:1] * clips
        voices = [draw_voice(rng, corpus, talker, samples + LEAD_SAMPLES) for talker in talkers]
        level = amplitude(rng.uniform(-7, 3)) if position else 1.0
        dry.append(np.stack([_with_pauses(rng, voice) for voice in voices]) * level)
        response = from_elsewhere(rng, room) if position else room.response
        # This colour is the talker's, so it leaves the room's labels alone.
        responses.append(convolve(response, equaliser(draw_curve(rng, rng.uniform(0, 3)))))
        groups.append([talker[0].group for talker in talkers])
    if takes_turns:
        for first, second in zip(*dry, strict=True):
            _take_turns(rng, first, second)
    return Talk(responses, dry, ["+".join(names) for names in zip(*groups, strict=True)], is_sung)


def draw_voice(rng: Generator, corpus: Corpus, talker: list[Recording], samples: int) -> Signal:
    """One talker at unit power. Played fast, a voice has the pitch and the formants of a child's."""
    speed = log_uniform(rng, 1.15, 1.8) if rng.random() < 1 / 7 else log_uniform(rng, 0.86, 1.15)
    voice = change_speed(corpus.draw_speech(rng, int(samples * speed) + 64, talker), speed)[:samples]
    return unit_power(_whispered(rng, voice) if rng.random() < 1 / 40 else voice)


def draw_gap(rng: Generator, samples: int) -> tuple[int, int]:
    """The start and end of a stretch that leaves two seconds of the clip, or most of a short one."""
    length = int(rng.uniform(0.05, 1) * max(samples - 2 * SAMPLE_RATE, 0.2 * samples))
    start = int(np.clip(rng.integers(-length // 2, samples - length // 2), 0, samples - length))
    return start, start + length


def _damped(response: Signal, late_t60: float, early_s: float) -> Signal:
    if late_t60 == np.inf:
        return response
    late_s = np.maximum(
        np.arange(len(response), dtype=np.float32) / SAMPLE_RATE - _BEFORE_DIRECT_S - early_s, 0
    )
    kept = late_s <= late_t60
    return response[kept] * np.power(10, -3 * late_s[kept] / max(late_t60, 1e-9), dtype=np.float32)


def _whispered(rng: Generator, voice: Signal) -> Signal:
    """Noise with the voice's formants, and without its pitch or its bass."""
    power = uniform_filter1d(np.square(np.abs(to_frames(voice, 256))), 7, axis=1)
    envelope = np.sqrt(np.maximum(power, 0)) * np.minimum(np.arange(129, dtype=np.float32) / 12, 1) ** 2
    return from_frames(to_frames(white_noise(rng, len(voice)), 256) * envelope)[: len(voice)]


def _with_pauses(rng: Generator, speech: Signal) -> Signal:
    """Some talkers start late, from a silent room, and some stop for a while."""
    if rng.random() < 0.3:
        _mute(speech, 0, LEAD_SAMPLES + int(rng.uniform(0, 0.05) * len(speech)))
    if rng.random() < 0.14:
        _mute(speech, *draw_gap(rng, len(speech)))
    return speech


def _take_turns(rng: Generator, first: Signal, second: Signal) -> None:
    start, silent, other = 0, second, first
    while start < len(first):
        end = start + int(rng.uniform(1, 5) * SAMPLE_RATE)
        _mute(silent, start + int(rng.uniform(0, 0.3) * SAMPLE_RATE), end)
        start, silent, other = end, other, silent


def _mute(speech: Signal, start: int, end: int) -> None:
    # The fade is as slow as a syllable's, since a clean cut would show the room's decay too easily.
    fade = SAMPLE_RATE // 12
    positions = np.arange(max(start - fade, 0), min(end + fade, len(speech)))
    speech[positions] *= np.clip(np.maximum(start - positions, positions - end) / fade, 0, 1) ** 2
