"""Tones, tunes and songs: pitched sounds that are not people talking."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roomtail.results import SAMPLE_RATE
from roomtail.simulation.corpus import Corpus
from roomtail.simulation.signals import (
    Signal,
    amplitude,
    change_speed,
    draw_curve,
    equaliser,
    excerpt,
    log_uniform,
    loop_through,
    one_of,
    unit_power,
    white_noise,
)
from roomtail.simulation.stochastic import stochastic_reverberation

_TABLE_SAMPLES = 4096


def draw_tone(rng: Generator, samples: int, *, steady: bool = False) -> Signal:
    """A sine, a hum, beeps, a sweep or a siren."""
    pitch_hz = np.full(samples, log_uniform(rng, 50, 400 if rng.random() < 0.5 else 5000))
    cycle = np.arange(samples) / (log_uniform(rng, 0.2, 10) * SAMPLE_RATE) % 1
    if not steady and rng.random() < 0.35:
        end_hz = log_uniform(rng, 50, 7800)
        pitch_hz *= (end_hz / pitch_hz[0]) ** (cycle if rng.random() < 0.6 else np.abs(2 * cycle - 1))
    tone = _play(rng, pitch_hz, pure=rng.random() < 0.5)
    if not steady and rng.random() < 0.3:
        tone *= cycle < rng.uniform(0.2, 0.8)
    return tone


def draw_music(rng: Generator, corpus: Corpus, samples: int, *, is_song: bool = False) -> Signal:
    """Many kinds of music from a few tracks: sped up, slowed, reversed, layered and sung over."""
    music = np.zeros(samples, np.float32)
    for _ in range(1 + (rng.random() < 0.35)):
        if corpus.music and rng.random() < 0.8:
            track = corpus.read(one_of(rng, corpus.music))
            speed = log_uniform(rng, 0.6, 1.8) if rng.random() < 0.6 else 1
            layer = _at_speed(rng, track, speed, samples)[:: -1 if rng.random() < 0.12 else 1]
        else:
            layer = _tune(rng, samples)
        music += unit_power(layer) * amplitude(rng.uniform(-10, 0))
    if is_song:
        music = unit_power(music) + _vocals(rng, corpus, samples)
    return loop_through(music, equaliser(draw_curve(rng, rng.uniform(0, 5))))


def _vocals(rng: Generator, corpus: Corpus, samples: int) -> Signal:
    """Voices at their level over music of unit power. Slowed speech under the music stands in for lyrics."""
    sings = bool(corpus.singing) and rng.random() < 0.45
    voices = np.zeros(samples, np.float32)
    for _ in range(rng.choice([1, 1, 1, 3])):
        voice = corpus.draw_speech(rng, 2 * samples, corpus.draw_talker(rng, sings=sings))
        voices += _at_speed(rng, voice, log_uniform(rng, 0.7, 1.5), samples)
    reverberation = loop_through(voices, stochastic_reverberation(rng, rng.uniform(0.4, 2.5)))
    voices = unit_power(voices) + unit_power(reverberation) * amplitude(rng.uniform(-25, 6))
    return unit_power(voices) * amplitude(rng.uniform(-6, 14) if sings else rng.uniform(-12, -4))


def _at_speed(rng: Generator, track: Signal, speed: float, samples: int) -> Signal:
    return unit_power(change_speed(excerpt(rng, track, int(samples * speed) + 64), speed)[:samples])


def _tune(rng: Generator, samples: int) -> Signal:
    """A few instruments on one beat, plucked or held, some of them drums."""
    beat_s = rng.uniform(0.12, 0.5)
    music = np.zeros(samples, np.float32)
    for _ in range(rng.integers(1, 5)):
        note_samples = int(beat_s * rng.choice([1, 1, 2, 4, 8]) * SAMPLE_RATE)
        notes = samples // note_samples + 1
        time_s = np.arange(note_samples, dtype=np.float32) / SAMPLE_RATE
        attack = np.minimum(1, np.minimum(time_s, time_s[::-1]) / log_uniform(rng, 0.002, 0.08))
        is_drum = rng.random() < 0.2
        shape = attack * np.exp(-time_s / log_uniform(rng, *((0.05, 0.2) if is_drum else (0.08, 3))))
        loudness = rng.uniform(0.4, 1, notes) * (rng.random(notes) < rng.uniform(0.6, 1)) + 1e-3
        if is_drum:
            sound = white_noise(rng, samples)
        else:
            melody_hz = log_uniform(rng, 55, 700) * 2 ** (rng.choice([0, 2, 4, 5, 7, 9, 12, 16], notes) / 12)
            vibrato = 1 + rng.choice([0, 0, 0.01]) * np.sin(2 * np.pi * rng.uniform(4, 7) * time_s)
            sound = _play(rng, np.outer(melody_hz, vibrato).ravel()[:samples], pure=False)
        music += unit_power(sound * np.outer(loudness, shape).ravel()[:samples]) * rng.uniform(0.3, 1)
    return music


def _play(rng: Generator, pitch_hz: NDArray[np.float64], *, pure: bool) -> Signal:
    """Follow the pitch with a random timbre that has no harmonic above Nyquist."""
    cycles = np.cumsum(pitch_hz / SAMPLE_RATE) % 1
    if pure:
        return np.sin(2 * np.pi * cycles.astype(np.float32))
    harmonics = np.arange(1, max(1, int(SAMPLE_RATE / 2 / pitch_hz.max())) + 1)
    strengths = rng.standard_normal(len(harmonics)) / harmonics ** rng.uniform(0.5, 2.5)
    table = np.fft.irfft(np.append(0, strengths), _TABLE_SAMPLES).astype(np.float32)
    return table[(cycles * _TABLE_SAMPLES).astype(int)]
