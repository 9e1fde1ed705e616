import numpy as np
import pytest
from known_rooms import RATE, in_room, read_mono
from scipy.signal import butter, sosfilt

from roomtail.features.echo import without_echoes

CONTRAST = 12


@pytest.fixture(scope="module")
def speech(dry_example):
    return in_room(read_mono(dry_example)[: 8 * RATE], 0.5, snr_db=25)


def left_db(speech, echo, delay_s):
    """The share of an echo's energy that removal leaves."""
    echo = np.pad(echo, (round(delay_s * RATE), 0))[: len(speech)].astype(np.float32)
    left = without_echoes([speech + echo], CONTRAST)[0] - speech
    return 10 * np.log10((left @ left) / (echo @ echo))


@pytest.mark.parametrize(
    ("delay_s", "gain"), [(0.1203, 0.5), (0.25, -0.3), (0.4001, 0.2), (0.4, 0.1), (0.7, 0.3)]
)
def test_a_copy_is_divided_out(speech, delay_s, gain):
    assert left_db(speech, gain * speech, delay_s) < -15


def test_an_echo_through_a_telephone_is_mostly_divided_out(speech):
    line = sosfilt(butter(2, [300, 3400], "band", fs=RATE, output="sos"), speech)
    assert left_db(speech, 0.4 * line, 0.3) < -6


@pytest.mark.parametrize("t60", [0.2, 0.8, 2.5])
def test_a_room_is_left_alone(dry_example, t60):
    heard = in_room(read_mono(dry_example)[: 8 * RATE], t60, drr_db=-5)
    assert without_echoes([heard], CONTRAST)[0] is heard


def test_each_sound_of_a_batch_is_treated_as_if_alone(speech):
    echoed = speech + 0.4 * np.pad(speech, (RATE // 4, 0))[: len(speech)]
    sounds = [speech[: RATE // 2], 1e-4 * echoed, speech, 1e3 * speech[: 3 * RATE], echoed[: 5 * RATE]]
    cleaned = without_echoes(sounds, CONTRAST)
    assert [after is before for before, after in zip(sounds, cleaned, strict=True)] == [1, 0, 1, 1, 0]
    np.testing.assert_array_equal(cleaned[-1], without_echoes(sounds[-1:], CONTRAST)[0])
