import json
import re

import numpy as np
import onnx
import pytest

import roomtail
from roomtail.models import SHIPPED, load_model, weights_path
from roomtail.models.onnx_file import BLANK_CHECKSUM, with_checksum


def header_of(model):
    return json.loads(onnx.load(weights_path(model)).metadata_props[0].value)


def altered(folder, graph_of="default", header_from="default", weights_times=1, format=2, **settings):
    graph = onnx.load(weights_path(graph_of))
    header = header_of(header_from) | {"format": format, "checksum": BLANK_CHECKSUM}
    header["settings"] |= settings
    onnx.helper.set_model_props(graph, {"roomtail": json.dumps(header)})
    for tensor in graph.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            values = onnx.numpy_helper.to_array(tensor) * np.float32(weights_times)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    (folder / "mine.onnx").write_bytes(with_checksum(graph.SerializeToString()))
    return folder / "mine.onnx"


def test_a_copy_of_a_model_gives_its_answer(example, tmp_path):
    assert roomtail.estimate(example, model=altered(tmp_path)).t60 == roomtail.estimate(example).t60


@pytest.mark.parametrize("name", SHIPPED)
def test_every_shipped_model_is_named_with_its_digest(name):
    assert re.fullmatch(rf"{name}@[0-9a-f]{{8}}", load_model(name).name)


def test_the_prior_and_the_thresholds_come_from_the_file(example, tmp_path):
    settings, usual = header_of("default")["settings"], roomtail.estimate(example)
    halls = settings["calibration"] | {
        "usual_t60": 2.0,
        "usual_spread": 0.2,
        "unusual_weight": 0,
        "dead_weight": 0,
    }
    in_halls = roomtail.estimate(example, model=altered(tmp_path, calibration=halls))
    assert in_halls.t60 > 1.1 * usual.t60 and in_halls.model != usual.model
    (tmp_path / "other").mkdir()
    fussy = altered(tmp_path / "other", thresholds=settings["thresholds"] | {"hopeless_snr_db": 40})
    assert roomtail.estimate(example, model=fussy).status == "too_noisy"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 99}, "later release"),
        ({"window_s": 0}, "window"),
        ({"window_s": 10**7}, "window"),
        ({"encoder_outputs": {"sums": -1}}, "damaged"),
        ({"front_end": {"bands": 32}}, "damaged"),
        ({"log_t60_grid": [0, 1, 5]}, "damaged"),
        ({"longest_trained_s": "long"}, "damaged"),
        ({"calibration": {}}, "damaged"),
        ({"graph_of": "gamper-cnn"}, "damaged"),
        ({"graph_of": "gamper-cnn", "header_from": "gamper-cnn", "weights_times": np.nan}, "damaged"),
    ],
)
def test_a_whole_file_with_wrong_content_is_named(changes, cause, example, tmp_path):
    with pytest.raises(roomtail.ModelError, match=f"mine.*{cause}"):
        roomtail.estimate(example, model=altered(tmp_path, **changes))


@pytest.mark.parametrize("model", ["default", "gamper-cnn"])
def test_any_damage_is_refused(model, tmp_path):
    content, random = weights_path(model).read_bytes(), np.random.default_rng(0)
    in_header = range(len(content) - 900, len(content), 60)
    for number, start in enumerate([*random.integers(len(content), size=15), *in_header]):
        damaged = bytearray(content)
        damaged[start] ^= 1
        (path := tmp_path / f"{number}.onnx").write_bytes(damaged)
        with pytest.raises(roomtail.ModelError):
            load_model(path)


def test_a_cut_file_and_a_foreign_one_are_named(example, tmp_path):
    graph = onnx.load(weights_path("default"))
    (tmp_path / "cut.onnx").write_bytes(graph.SerializeToString()[:5000])
    del graph.metadata_props[:]
    onnx.save(graph, tmp_path / "foreign.onnx")
    for name, cause in [("cut.onnx", "damaged"), ("foreign.onnx", "not a roomtail model")]:
        with pytest.raises(roomtail.ModelError, match=f"{name}: .*{cause}"):
            roomtail.estimate(example, model=tmp_path / name)
