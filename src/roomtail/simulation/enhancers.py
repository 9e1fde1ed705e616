"""Speech enhancers, which take out the noise and often the end of the room's decay with it."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from roomtail.audio import resample
from roomtail.models.onnx_file import OnnxFile, open_onnx
from roomtail.results import SAMPLE_RATE, ModelError
from roomtail.simulation.signals import Signal, amplitude, from_frames, log_uniform, one_of, pick, to_frames
from roomtail.simulation.talk import Talk

FRAME_SAMPLES = 320
BANDS = 72

_RNNOISE_RATE = 48_000
_RNNOISE_DELAY_SAMPLES = 160
_BINS = np.arange(FRAME_SAMPLES // 2 + 1)
_BAND_OF_BIN = np.interp(_BINS, np.geomspace(25, _BINS[-1] + 25, BANDS) - 25, np.arange(BANDS))
# (bins, bands): each bin is shared between its two nearest bands. The lowest bands are one bin wide.
_SHARES = np.maximum(0, 1 - np.abs(_BAND_OF_BIN[:, None] - np.arange(BANDS))).astype(np.float32)


def enhance(rng: Generator, audio: Signal, talk: Talk, denoisers: Sequence[Path]) -> tuple[Signal, str]:
    """The clips of `talk`, end to end and in noise, after an enhancer; and that enhancer's kind."""
    rnnoise_files = rnnoise_models(denoisers)
    networks = [path for path in denoisers if path not in rnnoise_files]
    if rng.random() < 0.15 and rnnoise_files:
        return rnnoise(rng, audio, one_of(rng, rnnoise_files)), "rnnoise"
    spectra = to_frames(audio, FRAME_SAMPLES)
    power = _in_bands(spectra)
    kind = ("mask", "denoiser", "filter")[pick(rng, [0.35, 0.2, 0.45])] if networks else "mask"
    gains = _learned_gains(rng, power, one_of(rng, networks)) if networks else np.ones_like(power)
    if kind == "denoiser":
        gains **= np.float32(log_uniform(rng, 1, 3))
    elif kind == "mask":
        gains **= np.float32(rng.uniform(0, 0.7))
        ideal = _ideal_gains(rng, power, _in_bands(_wanted(rng, talk, 0.1, 1.2)))
        gains *= ideal ** np.float32(log_uniform(rng, 0.7, 1.6))
    else:
        # The best enhancers filter across frames, which reaches noise and decay that no gain could.
        gains **= np.float32(rng.uniform(0.5, 1.2))
        wanted = _wanted(rng, talk, 0.5, 3)
        spectra = wanted + (spectra - wanted) * amplitude(rng.uniform(-40, -8))
    if rng.random() < 0.35:  # Many enhancers mute the frames that hold little speech.
        kept = (np.square(gains) * power).sum(1) / power.sum(1)
        gains *= (kept > 10 ** rng.uniform(-2.2, -0.8))[:, None]
    gains = np.maximum(gains, amplitude(rng.uniform(-30, -12) if rng.random() < 0.2 else -80))
    return from_frames(spectra * (gains @ _SHARES.T))[: len(audio)], kind


def band_power(audio: Signal) -> NDArray[np.float32]:
    """(frames, bands), a frame every 10 ms."""
    return _in_bands(to_frames(audio, FRAME_SAMPLES))


def denoiser_input(power: NDArray[np.float32]) -> NDArray[np.float32]:
    """(bands, frames): log power over the mean power."""
    return np.log(power / power.mean() + 1e-7).T


def gains_db(before: Signal, after: Signal, parts: list[Signal]) -> list[float]:
    """How much a process that turned `before` into `after` changed the energy of each part of `before`."""
    gains = np.minimum(band_power(after) / band_power(before), 4)
    return [
        float(10 * np.log10((gains * power).sum() / power.sum() + 1e-8)) for power in map(band_power, parts)
    ]


def _in_bands(spectra: NDArray[np.complex64]) -> NDArray[np.float32]:
    return np.square(np.abs(spectra)) @ _SHARES + np.float32(1e-20)


def _wanted(rng: Generator, talk: Talk, shortest_t60: float, longest_t60: float) -> NDArray[np.complex64]:
    """The spectra that an enhancer aims at: no noise, and mostly a quicker decay than the room's."""
    late_t60 = np.inf if rng.random() < 0.1 else log_uniform(rng, shortest_t60, longest_t60)
    return to_frames(talk.heard(late_t60, early_s=rng.uniform(0.005, 0.05)).ravel(), FRAME_SAMPLES)


def _ideal_gains(rng: Generator, power: NDArray[np.float32], wanted: NDArray[np.float32]) -> Signal:
    """The share of the wanted speech, blurred and disturbed as a real enhancer's guess at it would be."""
    blur = int(log_uniform(rng, 1.5, 6)), int(log_uniform(rng, 1.5, 8))
    share = np.clip(uniform_filter(wanted, blur) / (np.abs(uniform_filter(power, blur)) + 1e-20), 0, 1)
    error = uniform_filter(rng.standard_normal(power.shape, np.float32), (10, 8)) * rng.triangular(0, 0, 12)
    odds = share / (1.001 - share) * np.exp(error)
    return np.sqrt(odds / (1 + odds))


def _learned_gains(rng: Generator, power: NDArray[np.float32], path: Path) -> Signal:
    """A blend of the network's masks, which go from taking only noise to taking all late reverberation."""
    masks = _open_denoiser(path).run(levels=denoiser_input(power)[None])[0][0]
    return np.tensordot(rng.dirichlet(0.6 ** np.arange(len(masks))).astype(np.float32), masks, 1).T


@cache
def _open_denoiser(path: Path) -> OnnxFile:
    file = open_onnx(path.read_bytes())
    if file.method != "denoiser":
        raise ModelError("not from `roomtail train --recipe denoiser`", path)
    return file


def rnnoise_models(denoisers: Sequence[Path]) -> list[Path]:
    return [path for path in denoisers if path.suffix == ".rnnn"]


def rnnoise(rng: Generator, audio: Signal, model: Path) -> Signal:
    loudness = np.float32(log_uniform(rng, 0.1, 0.9) / np.abs(audio).max())
    samples = resample(np.pad(audio * loudness, (0, SAMPLE_RATE // 10)), SAMPLE_RATE, _RNNOISE_RATE)
    graph = av.filter.Graph()
    source = graph.add_abuffer(
        format="fltp", sample_rate=_RNNOISE_RATE, layout="mono", time_base=Fraction(1, _RNNOISE_RATE)
    )
    graph.link_nodes(source, graph.add("arnndn", model=str(model)), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.sample_rate, frame.pts = _RNNOISE_RATE, 0
    graph.push(frame)
    pieces = [graph.pull().to_ndarray()[0] for _ in range(len(samples) // 480)]
    denoised = resample(np.concatenate(pieces), _RNNOISE_RATE, SAMPLE_RATE) / loudness
    return denoised[_RNNOISE_DELAY_SAMPLES:][: len(audio)]
