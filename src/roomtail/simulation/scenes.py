"""A whole scene: talk in a room, over a background, through an enhancer and devices, and then edited."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from roomtail.results import SAMPLE_RATE
from roomtail.simulation.corpus import Corpus
from roomtail.simulation.devices import SUPPRESSORS, draw_devices, through_devices
from roomtail.simulation.enhancers import enhance, gains_db
from roomtail.simulation.levels import BLOCK_SAMPLES, active_level_db
from roomtail.simulation.noises import BEHIND_SPEECH, WITHOUT_SPEECH, draw_background
from roomtail.simulation.rooms import Room
from roomtail.simulation.signals import Signal, amplitude, unit_power, white_noise
from roomtail.simulation.talk import Talk, draw_gap, draw_talk

FOUND_DEVICE_SHARE = 0.22
"""How much found audio has been through a device. Enhancers and edits are drawn in proportion."""

Enhancer = Callable[[Signal], tuple[Signal, str]]
"""From audio to the enhanced audio and the enhancer's name."""


@dataclass(frozen=True)
class Scene:
    """`clips` is (clips, samples), all in one room. `talkers` and `snr_db` have one entry for each.

    `speaking` is (clips, blocks): whether anyone speaks in each block of `BLOCK_SAMPLES`. C50, DRR and SNR
    are as the clips sound after any enhancer. C50 and DRR are NaN with talkers at several distances.
    """

    clips: Signal
    speaking: NDArray[np.bool_]
    room: Room
    talkers: list[str]
    c50_db: float
    drr_db: float
    snr_db: list[float]
    noise: str
    device: str = "none"
    is_processed: bool = False
    low_hz: float = 0.0
    high_hz: float = SAMPLE_RATE / 2
    is_sung: bool = False


def draw_snr_db(rng: Generator, noise: str = "") -> float:
    if noise == "music":  # A voice that is fainter than the music is part of it.
        return rng.uniform(2, 24)
    ranges_db = [(-16, -5), (-5, 5), (5, 22), (22, 40), (40, 75)]
    return rng.uniform(*ranges_db[rng.choice(len(ranges_db), p=[0.025, 0.28, 0.385, 0.19, 0.12])])


def draw_scene(
    rng: Generator,
    corpus: Corpus,
    room: Room,
    samples: int,
    *,
    clips: int = 1,
    snr_db: float | None = None,
    device_share: float = FOUND_DEVICE_SHARE,
    at_once: int | None = None,
    noise_shares: dict[str, float] = BEHIND_SPEECH,
) -> Scene:
    """`snr_db` is that of the mixture before any device, and is drawn unless given."""
    talk = draw_talk(rng, corpus, room, samples, clips, at_once)
    shares = BEHIND_SPEECH | {"music": 0} if talk.is_sung else noise_shares
    noise, kind = draw_background(rng, corpus, room, samples, shares)
    is_enhanced = rng.random() < 1.1 * device_share
    if snr_db is not None:
        snrs_db = [snr_db] * clips
    elif rng.random() < 0.25 and not is_enhanced:
        snrs_db = [draw_snr_db(rng, kind) for _ in range(clips)]
    else:
        # Nobody denoises a recording that has no noise.
        usual_db = rng.triangular(2, 14, 38) if is_enhanced else draw_snr_db(rng, kind)
        snrs_db = list(usual_db + rng.normal(0, 1.5, clips))
    enhancer = partial(enhance, rng, talk=talk, denoisers=corpus.denoisers) if is_enhanced else None
    scene = record(rng, talk, room, noise, kind, snrs_db, enhancer, draw_devices(rng, device_share))
    for clip, speaking in zip(scene.clips, scene.speaking, strict=True):
        if rng.random() < device_share / 3:
            cut_out(rng, corpus, room, clip, speaking)
        elif rng.random() < device_share / 8:
            _cut_pauses(clip, speaking)
    return scene


def draw_clips_without_speech(rng: Generator, corpus: Corpus, room: Room, samples: int, clips: int) -> Signal:
    noises = [draw_background(rng, corpus, room, samples, WITHOUT_SPEECH)[0] for _ in range(clips)]
    audio = through_devices(rng, np.concatenate(noises), draw_devices(rng, 0.25))[0].audio.reshape(clips, -1)
    if rng.random() < 0.3:
        cut_out(rng, corpus, room, audio[0], np.zeros(samples // BLOCK_SAMPLES, bool))
    return audio


def record(
    rng: Generator,
    talk: Talk,
    room: Room,
    noise: Signal,
    kind: str,
    snrs_db: list[float],
    enhancer: Enhancer | None,
    device_names: Iterable[str],
) -> Scene:
    """Mix the talk with noise of this `kind`, and put that through an enhancer and devices."""
    heard = talk.heard()
    clips, samples = heard.shape
    levels_db = [active_level_db(speech) for speech in heard]
    noises = np.stack(
        [
            np.roll(unit_power(noise), index * samples // clips) * amplitude(level_db - snr_db)
            for index, (level_db, snr_db) in enumerate(zip(levels_db, snrs_db, strict=True))
        ]
    )
    mixed = (heard + noises).ravel()
    enhanced, enhancer_name = enhancer(mixed) if enhancer else (mixed, "")
    recorded, devices = through_devices(rng, enhanced, device_names)
    has_one_position = len(talk.dry) == 1
    scene = Scene(
        unit_power(recorded.audio).reshape(clips, -1),
        talk.speaking(),
        room,
        talk.talkers,
        room.labels.c50_db if has_one_position else np.nan,
        room.labels.drr_db if has_one_position else np.nan,
        snrs_db,
        kind,
        "+".join(filter(None, [enhancer_name, *devices])) or "none",
        bool(enhancer or SUPPRESSORS & set(devices)),
        recorded.low_hz,
        recorded.high_hz,
        talk.is_sung,
    )
    if not scene.is_processed:
        return scene
    # The gains of other devices, such as a codec's, say nothing about what was suppressed.
    suppressed = recorded.audio if devices and SUPPRESSORS.issuperset(devices) else enhanced
    early = talk.heard(late_t60=0)
    return _as_it_sounds(
        scene, *gains_db(mixed, suppressed, [x.ravel() for x in (early, heard - early, noises)])
    )


def _as_it_sounds(scene: Scene, early_db: float, late_db: float, noise_db: float) -> Scene:
    """The scene's ratios after its early speech, late speech and noise have changed by these gains."""
    early, direct = (1 / (1 + 10 ** (-ratio_db / 10)) for ratio_db in (scene.c50_db, scene.drr_db))
    late = (1 - early) * 10 ** ((late_db - early_db) / 10)
    speech_db = early_db + np.nan_to_num(10 * np.log10(early + late))
    return replace(
        scene,
        c50_db=scene.c50_db + early_db - late_db,
        drr_db=float(10 * np.log10(direct / (max(early - direct, 0) + late + 1e-9))),
        snr_db=[snr_db + speech_db - noise_db for snr_db in scene.snr_db],
    )


def cut_out(
    rng: Generator,
    corpus: Corpus,
    room: Room,
    clip: Signal,
    speaking: NDArray[np.bool_],
    music_share: float = 0.5,
) -> None:
    """A muted microphone, or a cut to music. The room stops dead, which says nothing about it."""
    start, end = draw_gap(rng, len(clip))
    if rng.random() >= music_share:
        filling = white_noise(rng, len(clip)) * 10 ** rng.uniform(-5, -1.3)
    else:
        filling = draw_background(rng, corpus, room, len(clip), {"music": 1})[0] * amplitude(
            rng.uniform(-12, 6)
        )
    clip[start:end] = filling[start:end] * clip.std()
    speaking[start // BLOCK_SAMPLES : end // BLOCK_SAMPLES] = False


def _cut_pauses(clip: Signal, speaking: NDArray[np.bool_]) -> None:
    """An editor's jump cuts. What is left is repeated to fill the clip."""
    if speaking.sum() > len(speaking) / 2:
        blocks = clip[: len(speaking) * BLOCK_SAMPLES].reshape(len(speaking), -1)
        clip[:] = np.resize(blocks[speaking], len(clip))
        speaking[:] = True
