"""The shipped weights on real voices, rooms, noise and music that they were not fitted on.

The mixing here shares no code with the training simulation. docs/credits.md names the recordings.
"""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
import soundfile
from known_rooms import RATE, read_mono
from scipy.ndimage import maximum_filter1d
from scipy.signal import fftconvolve, istft, resample_poly, stft

import roomtail

DATA = Path(__file__).parents[1] / "data"
VOICES = [read_mono(path) for path in sorted(DATA.glob("speech/*.flac"))]
NOISE, MUSIC = read_mono(DATA / "noise/train.flac"), read_mono(DATA / "music/system.flac")
ROOMS = [
    {name: read_mono(DATA / "rooms" / cell) if name == "file" else float(cell) for name, cell in row.items()}
    for row in csv.DictReader((DATA / "rooms/labels.csv").read_text().splitlines())
]
EVERYDAY = [room for room in ROOMS if room["t60"] < 1.3]
each_model = pytest.mark.parametrize("model", ["default", "large"])


def turns(speed=1.0):
    """Six turns of eight seconds."""
    voices = [resample_poly(voice, 10, round(10 * speed)) for voice in VOICES]
    return [np.resize(np.roll(voice, -n * 8 * RATE), 8 * RATE) for voice in voices for n in range(3)]


def heard(dry, room, snr_db, noise=NOISE):
    wet, noise = fftconvolve(dry, room["file"])[: len(dry)], np.resize(noise, len(dry))
    return wet / wet.std() + noise / noise.std() * 10 ** (-snr_db / 20)


def estimates(clips, model="default"):
    return [roomtail.estimate(clip, RATE, model=model) for clip in clips]


def column(results, name):
    return np.array([getattr(result, name) for result in results], float)


def share_inside(truths, results, low="t60_low", high="t60_high"):
    return np.mean((column(results, low) <= truths) & (truths <= column(results, high)))


def median_error(truths, results):
    return np.median(np.abs(column(results, "t60") / truths - 1))


def in_everyday_rooms(change, speed=1.0):
    """The true T60 and the estimate of two turns in each room, after `change(dry, room)`."""
    cases = [(dry, room) for room in EVERYDAY for dry in turns(speed)[::3]]
    return np.array([room["t60"] for _, room in cases]), estimates(change(*case) for case in cases)


@each_model
def test_error_bias_and_coverage(model):
    cases = [(dry, room, (6, 15, 25)[n % 3]) for room in ROOMS for n, dry in enumerate(turns())]
    results = estimates((heard(*case) for case in cases), model)
    t60, c50_db = (np.array([room[name] for _, room, _ in cases]) for name in ("t60", "c50_db"))
    mid = np.array([(room["t60_500"] + room["t60_1000"]) / 2 for _, room, _ in cases])
    sti = np.repeat([roomtail.measure(room["file"], RATE)[0].sti for room in ROOMS], len(turns()))
    snr_db = np.array([snr_db for *_, snr_db in cases])
    assert median_error(t60, results) < 0.09
    # A quarter of these rooms are halls, which read short in noise.
    assert -0.075 < np.log(column(results, "t60") / t60).mean() < 0.01
    assert share_inside(t60, results) >= 0.86
    assert np.median(column(results, "t60_high") / column(results, "t60_low")) < 1.75
    assert np.abs(column(results, "c50_db") - c50_db).mean() < 1.0
    assert np.abs(column(results, "sti") - sti).mean() < 0.03
    assert share_inside(mid, results, "t60_mid_low", "t60_mid_high") >= 0.8
    assert share_inside(c50_db, results, "c50_low_db", "c50_high_db") >= 0.8
    assert share_inside(snr_db, results, "snr_low_db", "snr_high_db") >= 0.8
    assert sum(bool(result.flags) for result in results) <= 2


@each_model
def test_a_booth_is_not_pulled_towards_usual_rooms(model):
    damped = [room["file"] * 10 ** (-25 * np.arange(len(room["file"])) / RATE) for room in EVERYDAY]
    t60 = np.repeat([roomtail.measure(response, RATE)[0].t30 for response in damped], 2)
    results = estimates((heard(dry, {"file": each}, 15) for each in damped for dry in turns()[::3]), model)
    assert t60.max() < 0.15
    assert median_error(t60, results) < 0.18 and share_inside(t60, results) >= 0.85


def test_high_voices_are_answered():
    t60, results = in_everyday_rooms(lambda dry, room: heard(dry, room, 20), speed=1.5)
    assert median_error(t60, results) < 0.1


def test_a_line_echo_is_no_part_of_the_room():
    def echoed(dry, room):
        call = heard(dry, room, 25)
        return call + 0.3 * np.pad(call, (4321, 0))[: len(call)]

    t60, results = in_everyday_rooms(echoed)
    assert median_error(t60, results) < 0.1 and share_inside(t60, results) >= 0.85


def test_an_enhancer_is_flagged_and_the_interval_mostly_holds_the_room():
    def enhanced(dry, room):
        noisy = stft(heard(dry, room, 15), nperseg=320)[2]
        early = fftconvolve(dry, room["file"][:1600])[: len(dry)] / fftconvolve(dry, room["file"]).std()
        mask = np.minimum(np.abs(stft(early, nperseg=320)[2]) / np.abs(noisy), 1)
        return istft(noisy * mask**1.5, nperseg=320)[1]

    t60, results = in_everyday_rooms(enhanced)
    assert np.mean(["processed" in result.flags for result in results]) >= 0.9
    assert share_inside(t60, results) >= 0.7


def test_speech_over_a_music_bed_is_answered():
    t60, results = in_everyday_rooms(lambda dry, room: heard(dry, room, 10, MUSIC))
    assert median_error(t60, results) < 0.15


def test_a_clip_gives_one_answer_however_it_is_cut_or_saved():
    def as_vorbis(clip):
        soundfile.write(file := io.BytesIO(), clip / np.abs(clip).max() / 2, RATE, format="OGG")
        return file

    clips = [heard(turns()[n % 6][: 5 * RATE], room, 12) for n, room in enumerate(ROOMS)]
    t60 = column(estimates(clips), "t60")
    assert median_error(t60, estimates(clip[96:] for clip in clips)) < 0.01
    assert median_error(t60, [roomtail.estimate(as_vorbis(clip)) for clip in clips]) < 0.035


@pytest.mark.parametrize("voice", range(2))
def test_seconds_of_speech(voice):
    dry = np.concatenate([VOICES[voice][: 12 * RATE], np.zeros(13 * RATE), VOICES[voice][12 * RATE :]])
    power = np.square(dry).reshape(-1, RATE // 100).mean(1)
    true_s = np.sum(maximum_filter1d(power, 20) > power.max() / 300) / 100
    assert roomtail.estimate(heard(dry, EVERYDAY[1], 15), RATE).speech_s == pytest.approx(true_s, rel=0.1)


@each_model
def test_music_and_noise_get_no_number(model):
    sounds = [resample_poly(sound, 10, speed) for sound in (MUSIC, NOISE) for speed in (7, 10, 14, 18)]
    pieces = [
        sound[start : start + 3 * RATE]
        for sound in sounds
        for start in range(0, len(sound) - 3 * RATE, 2 * RATE)
    ]
    assert [result.status for result in estimates(sounds, model)] == ["no_speech"] * len(sounds)
    assert sum(result.status == "ok" for result in estimates(pieces, model)) <= 0.02 * len(pieces)


def test_a_little_speech_in_much_music_is_found():
    music, room = np.tile(MUSIC / MUSIC.std(), 12), EVERYDAY[1]
    result = roomtail.estimate(
        np.concatenate([music[: 177 * RATE], heard(turns()[0][: 5 * RATE], room, 25), music]), RATE
    )
    assert result.t60 == pytest.approx(room["t60"], rel=0.25)
    assert result.speech_s == pytest.approx(5, abs=1.5)


def test_a_voice_deep_in_the_music_is_a_song():
    """Here the chance of speech is middling, so it is the thresholds that decide."""
    music = np.tile(MUSIC / MUSIC.std(), 2)
    songs = [
        music + heard(np.resize(voice, len(music)), room, 60) * 10 ** (level_db / 20)
        for voice in VOICES
        for room in EVERYDAY[:4]
        for level_db in (-12, -9, -6)
    ]
    assert sum(result.status == "ok" for result in estimates(songs)) <= 5
