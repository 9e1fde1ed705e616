"""How the default and large models are trained, and adapted to a user's own rooms."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.random import Generator

from roomtail.features.mel import MelFrontEnd
from roomtail.results import SAMPLE_RATE
from roomtail.simulation.corpus import Corpus
from roomtail.simulation.devices import saved_with_loss
from roomtail.simulation.noises import BEHIND_SPEECH
from roomtail.simulation.rooms import NO_ROOM, draw_room
from roomtail.simulation.scenes import Scene, cut_out, draw_clips_without_speech, draw_scene
from roomtail.simulation.signals import excerpt, log_uniform
from roomtail.simulation.sources import SourceError
from roomtail.training.calibrating import calibrate
from roomtail.training.default_loss import WINDOW_S, WINDOWS_PER_SCENE, scene_example, unlabelled_example
from roomtail.training.default_network import DefaultNetwork, new_settings
from roomtail.training.muon import muon_and_adam
from roomtail.training.recipe import CalibrationStage, Example, Network, Recipe, warm_up_then_decay

_WINDOW_SAMPLES = WINDOW_S * SAMPLE_RATE
_draw_scene = partial(draw_scene, samples=_WINDOW_SAMPLES, clips=WINDOWS_PER_SCENE)


def simulated_example(rng: Generator, corpus: Corpus, number: int, front_end: MelFrontEnd) -> Example:
    kind = rng.random()
    if kind < 0.13:
        return _without_speech(rng, corpus, front_end)
    if kind < 0.16:  # Overlapping talkers fill each other's pauses, which must not pass for a decay.
        room = draw_room(rng, corpus.rooms, near_t60=log_uniform(rng, 0.08, 0.35))
        at_once, snr_db = int(rng.integers(2, 5)), rng.uniform(15, 50)
        scene = _draw_scene(rng, corpus, room, snr_db=snr_db, at_once=at_once)
        return scene_example(scene, front_end)
    if kind < 0.19:  # A dead room's faint decay takes many examples to tell from a voice's own.
        room = draw_room(rng, corpus.rooms, near_t60=log_uniform(rng, 0.06, 0.22))
        scene = _draw_scene(rng, corpus, room, snr_db=rng.uniform(12, 55), device_share=0.08)
        return scene_example(scene, front_end)
    room = draw_room(rng, corpus.rooms)
    if kind < 0.39:
        scene = _draw_scene(rng, corpus, room, clips=WINDOWS_PER_SCENE // 2, device_share=0)
        return scene_example(_with_twins(rng, scene), front_end) | {"has_twins": np.array(True)}
    # Speech with no room is mostly from a studio. In noise, a close talker in a real room is likelier.
    clean_db = rng.uniform(20, 75) if room is NO_ROOM and rng.random() < 0.75 else None
    return scene_example(_draw_scene(rng, corpus, room, snr_db=clean_db), front_end)


def speech_or_not_example(rng: Generator, corpus: Corpus, number: int, front_end: MelFrontEnd) -> Example:
    """Music and noise, against the speech that is hardest to tell from them: faint, over music or amid it."""
    kind = rng.random()
    if kind < 0.33:
        return _without_speech(rng, corpus, front_end)
    draw = partial(_draw_scene, rng, corpus, draw_room(rng, corpus.rooms), device_share=0.08)
    if kind < 0.48:
        scene = draw(snr_db=rng.uniform(-2, 14), noise_shares={"music": 1})
    elif kind < 0.78:
        scene = draw(snr_db=rng.uniform(6, 35), noise_shares=BEHIND_SPEECH | {"music": 0.5})
        for clip, speaking in zip(scene.clips, scene.speaking, strict=True):
            cut_out(rng, corpus, scene.room, clip, speaking, music_share=1)
    else:
        scene = (
            draw(snr_db=rng.uniform(-5, 4), noise_shares=BEHIND_SPEECH | {"music": 0})
            if kind < 0.89
            else draw()
        )
    return scene_example(scene, front_end)


def measured_room_example(rng: Generator, corpus: Corpus, number: int, front_end: MelFrontEnd) -> Example:
    """Labelled recordings and measured rooms as they are, or simulated rooms where there are neither."""
    choice = number % max(len(corpus.labelled) + len(corpus.rooms), 1)
    if choice >= len(corpus.labelled):
        room = corpus.rooms[choice - len(corpus.labelled)] if corpus.rooms else draw_room(rng)
        return scene_example(_draw_scene(rng, corpus, room), front_end)
    recording = corpus.labelled[choice]
    clips = np.stack(
        [excerpt(rng, corpus.read(recording), _WINDOW_SAMPLES) for _ in range(WINDOWS_PER_SCENE)]
    )
    example = unlabelled_example(clips, front_end)
    return example | {
        "speaking": ~example["speaking"],
        "log_t60": np.log(np.array(recording.t60, np.float32)),
    }


def own_room_example(rng: Generator, corpus: Corpus, number: int, front_end: MelFrontEnd) -> Example:
    """The user's rooms, and where there is speech, other rooms too so as not to forget them."""
    if not corpus.labelled and not corpus.responses:
        raise SourceError("there are no rooms to adapt to: give --labelled, or --rooms with --speech")
    make_example = simulated_example if corpus.speech and rng.random() < 0.3 else measured_room_example
    return make_example(rng, corpus, int(rng.integers(2**31)), front_end)


def _without_speech(rng: Generator, corpus: Corpus, front_end: MelFrontEnd) -> Example:
    room = draw_room(rng, corpus.rooms)
    return unlabelled_example(
        draw_clips_without_speech(rng, corpus, room, _WINDOW_SAMPLES, WINDOWS_PER_SCENE), front_end
    )


def _with_twins(rng: Generator, scene: Scene) -> Scene:
    """The clips, followed by the same clips saved with loss and a few samples later."""
    twins = np.roll(saved_with_loss(rng, scene.clips.ravel()), rng.integers(40)).reshape(scene.clips.shape)
    clips, speaking = np.concatenate([scene.clips, twins]), np.tile(scene.speaking, (2, 1))
    return replace(scene, clips=clips, speaking=speaking, snr_db=scene.snr_db * 2)


def _adam_on(part: str, network: Network, learning_rate: float) -> list[torch.optim.Optimizer]:
    network.requires_grad_(False)
    return [torch.optim.Adam(network.get_submodule(part).requires_grad_().parameters(), learning_rate)]


_DEFAULT = Recipe(
    make_example=simulated_example,
    make_network=lambda: DefaultNetwork(new_settings("small", MelFrontEnd(), 8, 32, 192)),
    examples=16_000,
    epochs=40,
    batch_size=24,
    learning_rate=2.5e-4,
    anchor_share=0.8,
    make_optimizers=muon_and_adam,
    rate_at=warm_up_then_decay,
    max_gradient_norm=3.0,
    keeps_simulating=True,
    calibration=CalibrationStage(measured_room_example, 600, calibrate),
)

_TUNING = replace(_DEFAULT, anchor_share=0, batch_size=16, keeps_simulating=False, start_from="default")

RECIPES = {
    "default": _DEFAULT,
    "large": replace(
        _DEFAULT,
        make_network=lambda: DefaultNetwork(
            new_settings("large", MelFrontEnd(frame_samples=640, bands=128), 12, 40, 256)
        ),
        examples=4_000,
        batch_size=12,
        learning_rate=1.5e-4,
        anchored_blend=0.35,
    ),
    "default-refusals": replace(
        _TUNING,
        make_example=speech_or_not_example,
        examples=5_000,
        epochs=5,
        learning_rate=1e-3,
        make_optimizers=partial(_adam_on, "encoder.speech"),
    ),
    # A few rooms would teach the encoder to know them by their colour, and to forget all others.
    "adapt": replace(
        _TUNING,
        make_example=own_room_example,
        examples=1_000,
        epochs=8,
        learning_rate=1e-4,
        make_optimizers=partial(_adam_on, "head"),
        calibration=CalibrationStage(measured_room_example, 200, partial(calibrate, is_adapted=True)),
    ),
}
