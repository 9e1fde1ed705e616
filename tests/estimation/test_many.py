import io
import pickle

import numpy as np
import pytest
from audio.saving import by_soundfile
from estimation.fakes import RATE, PitchModel, SteppedModel, hiss, room, silence

from roomtail import Status, estimate
from roomtail.estimation import Request, Summary, estimate_each, recordings, summarize_each
from roomtail.results import Flag

MEETING = np.stack([np.concatenate([room(0.3, 20), room(0.9, 20)]), room(0.5, 40)]).T


@pytest.fixture
def meeting(tmp_path):
    (tmp_path / "meeting.wav").write_bytes(by_soundfile(MEETING, RATE))
    return tmp_path / "meeting.wav"


def summed(clips):
    summaries = summarize_each([Request(clip, RATE) for clip in clips], SteppedModel())
    return sum(pickle.loads(pickle.dumps(summaries)), Summary()).estimate(SteppedModel())


@pytest.mark.parametrize("model", [PitchModel(), SteppedModel()])
def test_each_result_is_that_of_estimate(model):
    clips = [room(0.4, 4), silence(2), MEETING, room(0.7, 4), room(0.5, 0.3), hiss(3), silence(0)]
    found = estimate_each([Request(clip, RATE) for clip in clips], model)
    assert found == [estimate(clip, RATE, model=model) for clip in clips]


def test_short_clips_are_heard_in_one_call():
    model = SteppedModel()
    estimate_each([Request(room(0.4, seconds), RATE) for seconds in (4, 3, 4, 4)], model)
    assert model.calls == [[4 * RATE, 3 * RATE, 4 * RATE, 4 * RATE]]


def test_a_failure_costs_its_own_row_only(tmp_path):
    class Fussy(SteppedModel):
        def conclude(self, evidence):
            if evidence[0] == 3:
                raise ArithmeticError("three")
            return super().conclude(evidence)

    requests = [Request(tmp_path / "none.wav"), *(Request(room(0.4, seconds), RATE) for seconds in (2, 3, 4))]
    missing, two, three, four = estimate_each(requests, Fussy())
    assert (missing.status, missing.file) == (Status.ERROR, str(tmp_path / "none.wav"))
    assert "none.wav" not in missing.message
    assert (three.status, three.message) == (Status.ERROR, "ArithmeticError: three")
    assert (two.speech_s, four.speech_s) == (2, 4)


@pytest.mark.parametrize("as_file", [False, True])
def test_segments_share_one_decoding(meeting, as_file, monkeypatch):
    source = io.BytesIO(meeting.read_bytes()) if as_file else meeting
    stretches = [(0, 25, 3), (None, 1.00003, 4.00003), (1, 2, 30), (0, 10, None), (0, 38, 9), (0, 25, 3)]
    expected = [
        estimate(source, model=SteppedModel(), channel=channel, offset_s=offset_s, duration_s=duration_s)
        for channel, offset_s, duration_s in stretches
    ]
    opened, open_audio = [], recordings.open_audio
    monkeypatch.setattr(recordings, "open_audio", lambda *a, **k: opened.append(a) or open_audio(*a, **k))
    assert (
        estimate_each([Request(source, None, *stretch) for stretch in stretches], SteppedModel()) == expected
    )
    assert len(opened) == 1


def test_damage_is_flagged_on_the_segment_that_holds_it():
    content = bytearray(by_soundfile(room(0.4, 90) + hiss(90), RATE, format="FLAC"))
    content[len(content) // 18 : len(content) // 18 + 500] = bytes(500)
    file = io.BytesIO(content)
    found = estimate_each(
        [Request(file, offset_s=offset_s, duration_s=9) for offset_s in (0, 40, 80)], SteppedModel()
    )
    assert [result.flags for result in found] == [(Flag.DAMAGED,), (), ()]


def test_a_bad_segment_gets_its_cause(meeting):
    stretches = {"ends before": (0, 50, 2), "no channel 2": (2, 0, 2), "offset_s": (0, -1, 2), "": (0, 1, 2)}
    found = estimate_each([Request(meeting, None, *each) for each in stretches.values()], SteppedModel())
    assert [result.status for result in found] == ["error"] * 3 + ["ok"]
    assert all(cause in result.message for cause, result in zip(stretches, found, strict=True))


def test_turns_that_are_too_short_alone_give_an_answer_together():
    turn = room(0.4, 0.8)
    assert summed([turn]).status is Status.TOO_SHORT
    found = summed([turn, np.stack([hiss(0.8), turn]), np.stack([turn, turn]), silence(0.8)] * 5)
    assert (found.t60, found.speech_s, found.duration_s) == pytest.approx((0.4, 12, 16), rel=0.01)
    assert (found.flags, found.model) == ((), "pitch")


def test_a_sum_of_clips_from_two_rooms_says_so():
    assert not summed([room(t60, 3) for t60 in (0.4, 0.44, 0.37)]).parts
    found = summed([room(t60, 3) for t60 in (0.4, 1.1, 0.44, 0.37)])
    assert found.flags == (Flag.SEVERAL_ROOMS,)
    assert [round(part.t60, 2) for part in found.parts] == [0.37, 1.1]
    assert found.t60_low < 0.37 < 1.1 < found.t60_high


def test_the_sum_of_nothing_is_silence():
    assert summed([]).status is Status.NO_SPEECH
