"""Finding and removing a line echo: one late copy of everything, which would pass for a long decay.

An echo adds a peak to the cepstrum at its delay, and the values around that peak are its own filter.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from roomtail.results import SAMPLE_RATE

SHORTEST_DELAY_S, LONGEST_DELAY_S = 0.09, 0.8
SHORTEST_SAMPLES = round(2 * LONGEST_DELAY_S * SAMPLE_RATE)
SURROUNDINGS_S = 0.03
"""A peak's contrast is its height over the RMS of the cepstrum this far to either side."""
FILTER_S = 0.002
"""How far the echo's filter reaches to either side of its peak."""
TAP_CONTRAST = 3.5
MAX_GAIN = 0.9

SCREEN_DECIMATION, SCREEN_SAMPLES, SCREEN_CONTRAST = 4, 8192, 5.8
POWER_FLOOR = 1e-10


def without_echoes(sounds: Sequence[NDArray[np.float32]], least_contrast: float) -> list[NDArray[np.float32]]:
    """Each sound with its strongest line echo divided out, if that has this contrast."""
    cleaned = list(sounds)
    if long := [index for index, sound in enumerate(sounds) if len(sound) >= SHORTEST_SAMPLES]:
        # NumPy transforms four rows at once in little more than the time of one.
        screens = _cepstrum(np.fft.rfft(np.stack([_folded(sounds[index]) for index in long]), norm="ortho"))
        for index, screen in zip(long, screens, strict=True):
            if _screen_contrast(screen) >= SCREEN_CONTRAST:
                cleaned[index] = _without_echo(sounds[index], least_contrast)
    return cleaned


def _without_echo(samples: NDArray[np.float32], least_contrast: float) -> NDArray[np.float32]:
    size = 1 << (len(samples) + round(LONGEST_DELAY_S * SAMPLE_RATE)).bit_length()
    spectrum = np.fft.rfft(samples, size, norm="ortho")
    cepstrum = _cepstrum(spectrum)
    delay, rms = _tallest_peak(cepstrum, SAMPLE_RATE)
    if abs(cepstrum[delay]) < least_contrast * rms:
        return samples
    reach = round(FILTER_S * SAMPLE_RATE)
    taps = cepstrum[delay - reach : delay + reach + 1]
    taps = np.pad(taps * (np.abs(taps) > TAP_CONTRAST * rms), (delay - reach, 0))
    echo = np.fft.rfft(taps * size, size, norm="forward")  # Normalised, it stays in single precision.
    # An echo as loud as the sound itself has no stable inverse.
    echo *= MAX_GAIN / np.maximum(np.abs(echo), MAX_GAIN)
    return np.fft.irfft(spectrum / (1 + echo), norm="ortho")[: len(samples)].astype(np.float32)


def _folded(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """The samples as `SCREEN_SAMPLES` at a low rate, where the search takes a fiftieth of the time.

    Adding up stretches of equal length keeps an echo, and needs only one short transform.
    """
    span = SCREEN_DECIMATION * SCREEN_SAMPLES
    whole = len(samples) // span * span
    folded = samples[:whole].reshape(-1, span).sum(0)
    folded[: len(samples) - whole] += samples[whole:]
    return folded.reshape(-1, SCREEN_DECIMATION) @ np.ones(SCREEN_DECIMATION, np.float32)


def _screen_contrast(cepstrum: NDArray[np.floating]) -> float:
    delay, rms = _tallest_peak(cepstrum, SAMPLE_RATE // SCREEN_DECIMATION)
    # At this rate a peak may fall between two samples.
    before, peak, after = cepstrum[delay - 1 : delay + 2].tolist()
    return math.hypot(peak, max(abs(before), abs(after))) / rms


def _cepstrum(spectrum: NDArray[np.complexfloating]) -> NDArray[np.floating]:
    """Of the log power, so that an echo's peak is as high as its gain."""
    magnitude = np.abs(spectrum)
    magnitude /= magnitude.max(-1, keepdims=True) + np.float32(1e-30)
    # Given real numbers, the inverse transform takes six times as long.
    return np.fft.irfft(np.log(np.square(magnitude) + POWER_FLOOR).astype(spectrum.dtype))


def lags(rate: int) -> list[int]:
    """In samples at this rate: the shortest and longest delays, and where a peak's surroundings lie."""
    return [
        round(seconds * rate) for seconds in (SHORTEST_DELAY_S, LONGEST_DELAY_S, FILTER_S, SURROUNDINGS_S)
    ]


def _tallest_peak(cepstrum: NDArray[np.floating], rate: int) -> tuple[int, float]:
    """Its delay in samples, and the RMS of its surroundings."""
    first, last, near, far = lags(rate)
    delay = first + int(np.abs(cepstrum[first:last]).argmax())
    before, after = cepstrum[delay - far : delay - near], cepstrum[delay + near + 1 : delay + far + 1]
    return delay, float((before @ before + after @ after) / (2 * (far - near))) ** 0.5 + 1e-12
