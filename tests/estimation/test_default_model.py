"""One recording gives one answer from the shipped model, however it arrives."""

import io
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from audio.saving import SAVERS
from estimation.fakes import RATE

from roomtail import Status, Stream, estimate, track
from roomtail.audio import read_audio, resample
from roomtail.estimation import as_model, survey
from roomtail.models import load_model


@pytest.fixture(scope="module")
def talk(example):
    samples, rate = read_audio(example)
    return resample(samples[:, 0], rate, RATE)


@pytest.fixture(scope="module")
def t60(talk):
    found = estimate(talk, RATE)
    assert found.status is Status.OK
    return found.t60


@pytest.mark.parametrize("way", SAVERS)
def test_every_format_gives_one_answer(way, talk, t60):
    found = estimate(io.BytesIO(SAVERS[way](talk, RATE)))
    # The noise of IMA ADPCM rises and falls with the speech, and lengthens this clip by 7 %.
    assert (found.t60, found.message) == (pytest.approx(t60, rel=0.1 if way == "adpcm" else 0.05), "")


@pytest.mark.parametrize("seed", range(12))
def test_gain_offset_polarity_rate_and_padding_do_not_matter(seed, talk, t60):
    random = np.random.default_rng(seed)
    rate = random.choice([16_000, 22_050, 32_000, 44_100, 48_000, 96_000])
    samples = np.pad(resample(talk, RATE, rate), random.integers(0, 15 * rate, 2)) + random.uniform(-0.5, 0.5)
    samples *= random.choice([-1, 1]) * 10 ** random.uniform(-9, 9)
    assert estimate(samples, rate).t60 == pytest.approx(t60, rel=0.01)


@pytest.mark.parametrize("gains", [(1, 0), (0, 1), (1, -1), (0, 0, 1, 0.5, -0.1, 0)])
def test_silent_and_opposed_channels_do_not_matter(gains, talk, t60):
    assert estimate(np.outer(talk, gains), RATE).t60 == pytest.approx(t60, rel=0.01)


def test_a_stream_of_small_integer_blocks_gives_the_whole_answer(talk, t60):
    samples, stream = (resample(talk, RATE, 48_000) * 2**15).astype(np.int16), Stream(48_000)
    for start in range(0, len(samples), 480):
        stream.push(samples[start : start + 480])
    assert stream.estimate() == estimate(samples, 48_000)
    assert stream.estimate().t60 == pytest.approx(t60, rel=0.01)


def test_a_move_to_a_hall_is_found_and_a_steady_room_shows_none(talk):
    times = np.arange(2 * RATE) / RATE
    hall = np.random.default_rng(0).standard_normal(len(times)) * 1000 ** (-times / 1.8)
    in_hall = np.fft.irfft(np.fft.rfft(talk) * np.fft.rfft(hall, len(talk)), len(talk)) / np.linalg.norm(hall)
    moved = survey(np.concatenate([talk, talk, in_hall, in_hall]), sample_rate=RATE)
    assert moved.changes_s == [pytest.approx(2 * len(talk) / RATE, abs=3)]
    assert moved.estimate.flags == ("several_rooms",)
    stayed = survey(np.tile(talk, 4), sample_rate=RATE)
    assert (stayed.changes_s, stayed.estimate.message) == ([], "")


@pytest.mark.parametrize("name", ["gamper-cnn", "rsmr", "ml-sd"])
def test_the_papers_models_refuse_music_and_keep_their_number_for_speech(name, talk):
    times = np.arange(RATE // 2) / RATE
    notes_hz = 220 * 2 ** (np.array([0, 4, 7, 12, 9, 5, 2, 7, 11, 12]) / 12)
    tones = [[np.sin(2 * np.pi * k * hz * times) / k for k in range(1, 9)] for hz in notes_hz]
    music = (np.sum(tones, axis=1) * times**2 * np.exp(-20 * times)).ravel()
    assert estimate(music, RATE).status is Status.NO_SPEECH
    assert estimate(music, RATE, model=load_model(name)).status is Status.OK
    assert estimate(music, RATE, model=name).status is Status.NO_SPEECH
    assert [point.t60 for point in track(music, RATE, model=name)][-1] is None
    published = estimate(talk[: 5 * RATE], RATE, model=load_model(name))
    assert estimate(np.stack([music, talk[: 5 * RATE]]), RATE, model=name) == published


def test_the_speech_detector_hears_what_it_would_alone(talk):
    gated, default = as_model("gamper-cnn"), load_model()
    total, memory = 0, None
    for start in range(0, len(talk) - gated.window_samples + gated.hop_samples, gated.hop_samples):
        evidence, memory = gated.hear(talk[start : start + gated.window_samples], memory)
        total += evidence
    alone = sum(default.hear(window, None)[0] for window in np.split(talk, [default.window_samples]))
    assert total[-len(alone) :] == pytest.approx(alone)


def test_threads_share_the_model(talk):
    clips = [talk[start:] for start in range(0, 8 * RATE, RATE)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(estimate, clips, [RATE] * 8)) == [estimate(clip, RATE) for clip in clips]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}))
def test_workers_started_after_an_estimate_give_the_same(method, example):
    here = estimate(example)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(estimate, example).result(60) == here
