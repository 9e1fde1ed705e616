"""Every stage of the recipes for the default and large models, through the command, at toy sizes."""

import multiprocessing
import pickle
import shutil

import numpy as np
import pytest
import soundfile
import torch
from known_rooms import RATE, in_room, read_mono

import roomtail
from roomtail.cli import main
from roomtail.models import load_model
from roomtail.simulation.corpus import Corpus
from roomtail.simulation.enhancers import enhance
from roomtail.simulation.rooms import NO_ROOM
from roomtail.simulation.talk import draw_talk

TOY = "--examples 2 --batch-size 2 --epochs 1 --calibration-examples 2 --jobs 1"


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def train(folder, name, options):
    assert main(["train", "-o", str(folder / f"{name}.onnx"), *options.split()]) == 0
    return folder / f"{name}.onnx"


def noise_floor(audio):
    return np.percentile(audio.reshape(-1, 400).std(1), 10) / audio.std()


def test_from_nothing_through_every_stage(tmp_path, dry_example):
    sources = f"--speech {dry_example} --singing {dry_example} --music {dry_example}"
    denoiser = train(tmp_path, "denoiser", f"--recipe denoiser {sources} --examples 8 --epochs 30 --jobs 1")
    talk = draw_talk(np.random.default_rng(0), Corpus.find([dry_example]), NO_ROOM, 4 * RATE, 1, at_once=1)
    noisy = talk.heard()[0] + np.random.default_rng(0).standard_normal(4 * RATE, np.float32) / 5
    runs = [enhance(np.random.default_rng(seed), noisy, talk, [denoiser]) for seed in range(12)]
    assert {kind for _, kind in runs} == {"mask", "denoiser", "filter"}
    assert max(noise_floor(cleaned) for cleaned, _ in runs) < 0.6 * noise_floor(noisy)

    sources += f" --denoisers {denoiser} {TOY}"
    first = train(tmp_path, "first", f"--recipe large {sources}")
    # The recipe's own network is the small one, so this shows that the model's is used.
    second = train(tmp_path, "second", f"--recipe default --start-from {first} {sources}")
    third = load_model(train(tmp_path, "third", f"--recipe default-refusals --start-from {second} {sources}"))
    assert third.front_end.bands == 128
    assert third.file.provenance["earlier_stage"]["earlier_stage"]["recipe"] == "large"


def test_adapting_to_halls_drops_the_prior_and_widens_to_the_labels(tmp_path, dry_example):
    """The labels are a third off, this way and that, so only a wider interval can hold them."""
    rows = ["file,t60"]
    for seed in range(10):
        soundfile.write(
            tmp_path / f"{seed}.wav", in_room(read_mono(dry_example), 2.0, snr_db=8, seed=seed), RATE
        )
        rows.append(f"{seed}.wav,{2.0 * 1.5 ** (-1) ** seed}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    options = f"--recipe adapt --labelled {tmp_path}/labels.csv --examples 2 --epochs 1 --learning-rate 1e-9"
    adapted = train(tmp_path, "halls", f"{options} --calibration-examples 8 --jobs 1")
    before, after = (roomtail.estimate(tmp_path / "0.wav", model=model) for model in ("default", adapted))
    assert after.t60 > 1.005 * before.t60
    assert before.t60_high < 3.0 < 1.05 * after.t60_high and after.t60_low < before.t60_low


def test_stored_examples_are_not_reused_after_a_source_changes(tmp_path, dry_example, example):
    speech = shutil.copy(dry_example, tmp_path / "speech.opus")
    options = f"--recipe denoiser --speech {speech} --examples 1 --epochs 1 --jobs 1"
    counts = []
    for name in ("first", "again", "changed"):
        if name == "changed":
            shutil.copy(example, speech)
        train(tmp_path, name, options)
        counts.append(len(list(tmp_path.glob("checkpoints/examples-*"))))
    assert counts == [1, 1, 2]


def test_a_spawned_worker_gets_the_corpus_without_its_audio(dry_example):
    with Corpus.find([dry_example]).preloaded(workers=1) as shared:
        assert len(pickle.dumps(shared)) < 5_000
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            sent = pool.apply(Corpus.read, (shared, shared.speech[0]))
    np.testing.assert_array_equal(sent, read_mono(dry_example))
