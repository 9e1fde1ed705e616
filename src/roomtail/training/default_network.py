"""The network of the default and large models, in two halves.

The encoder turns a window of features into sums, which add across windows. The head turns any amount of
sums into a distribution over T60 and the other values. A model file's `settings` describe the whole network.
"""

from dataclasses import asdict
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from roomtail.features.mel import MelFrontEnd
from roomtail.models.default import FRAMES_PER_STEP
from roomtail.results import DECAY_TIMES_S, OCTAVES_HZ, OUT_OF_RANGE_S
from roomtail.training.default_loss import WINDOW_S, WINDOWS_PER_SCENE, Anchor, scene_loss
from roomtail.training.export import either, trace
from roomtail.training.layers import (
    Attention,
    Bottleneck,
    Context,
    Conv,
    Down,
    Recurrent,
    Residual,
    in_bfloat16,
    perceptron,
)
from roomtail.training.recipe import Batch, Network

_GRID_POINTS = 128
_NOISE_SMOOTHING_FRAMES = 16

# The head's outputs beside `log_p`: each one's size, and the scale and offset that make it about unit size.
_DETAILS = {
    "octaves": (len(OCTAVES_HZ), 0.5, 0),  # Log T60, less the mean of the broadband distribution.
    "held": (len(OCTAVES_HZ), 4, 0),  # The log-odds that the recording holds each octave.
    "levels_db": (3, 15, 10),  # C50, DRR and SNR.
    "mid": (1, 0.5, 0),  # As an octave.
    "sti": (1, 0.2, 0.7),
    "margins": (6, 1, 0),  # The logs of the 90 % margins below and above mid, C50 and SNR.
    "processed": (1, 4, 0),  # Log-odds.
    "decay_db": (len(OCTAVES_HZ) * len(DECAY_TIMES_S), 15, -20),
}


def _small_trunk() -> list[nn.Module]:
    return [
        # A decay looks the same in every band, so these layers share their weights across bands.
        Down(3, 32, (4, 7), (4, 4)),
        Residual(32, (1, 3)),
        Context(32, 32),
        Down(32, 48, (4, 3), (2, 2)),
        Residual(48, (1, 3)),
        Residual(48, (3, 3)),
        Residual(48, (1, 3), dilation=2),
        Residual(48, (1, 3), dilation=4),
        # From here on there is one vector for every tenth of a second.
        Down(48, 144, (8, 1), (8, 1)),
        Bottleneck(144, 64),
        Context(144, 128),
        Recurrent(144, 64),
        Bottleneck(144, 64),
    ]


def _large_trunk() -> list[nn.Module]:
    return [
        Down(3, 32, (4, 7), (4, 4)),
        Residual(32, (1, 3)),
        Down(32, 48, (2, 1), (2, 1)),
        Residual(48, (1, 3)),
        Context(48, 48),
        Residual(48, (3, 3)),
        Down(48, 96, (4, 3), (2, 2)),
        Residual(96, (1, 3)),
        Residual(96, (3, 3)),
        Residual(96, (1, 3), dilation=2),
        Context(96, 96),
        Residual(96, (3, 3)),
        Residual(96, (1, 3), dilation=4),
        Residual(96, (1, 3), dilation=8),
        Down(96, 256, (8, 1), (8, 1)),
        Bottleneck(256, 128),
        Attention(256, 4),
        Bottleneck(256, 128),
        Attention(256, 4),
        Bottleneck(256, 128),
    ]


_TRUNKS_AND_WIDTHS = {"small": (_small_trunk, 144), "large": (_large_trunk, 256)}


def new_settings(
    trunk: str, front_end: MelFrontEnd, pools: int, pool_width: int, head_width: int
) -> dict[str, Any]:
    """The settings of an untrained network. Calibration fits some of them later."""
    return {
        "front_end": asdict(front_end),
        "window_s": WINDOW_S,
        "longest_trained_s": WINDOW_S * WINDOWS_PER_SCENE,
        "log_t60_grid": [np.log(0.03), np.log(9.0), _GRID_POINTS],
        "alignment_samples": FRAMES_PER_STEP * front_end.hop_samples,
        "echo_contrast": 12.0,
        "takes_batches": True,
        "network": {
            "trunk": trunk,
            "pools": pools,
            "pool_width": pool_width,
            "head_widths": [head_width] * 2,
        },
        "encoder_outputs": {"sums": pools * (pool_width + 1), "speech": 1, "activity": 1},
        "head_outputs": {"log_p": _GRID_POINTS} | {name: size for name, (size, _, _) in _DETAILS.items()},
        "calibration": {
            "usual_t60": 0.5,
            "usual_spread": 0.7,
            "unusual_weight": 0.02,
            "dead_weight": 0.4,
            "interval_scale": 1.1,
            "room_doubt": 0.07,
            "voice_doubt_s": 0.02,
            "quiet_doubt": 1.0,  # Not fitted, since few scenes have faint noise under a long decay.
        },
        "thresholds": {
            "unlikely_speech": 0.2,
            "likely_speech": 0.25,
            "likely_speech_s": 20.0,
            "sure_speech": 0.99,
            "sure_speech_s": 1.0,
            "hopeless_snr_db": -6.0,
            "poor_snr_db": -3.0,
            "useless_interval_ratio": 3.0,
            "longest_t60": 5.8,  # Estimates level off a little above this.
            "longest_t60_low": OUT_OF_RANGE_S,
            "held_log_odds": 1.0,
            "processed_chance": 0.5,
        },
    }


class Encoder(nn.Module):
    def __init__(self, trunk: str, pools: int, pool_width: int, has_activity: bool) -> None:
        super().__init__()
        make_layers, width = _TRUNKS_AND_WIDTHS[trunk]
        self.trunk = nn.Sequential(*make_layers())
        self.values = Down(width, pools * pool_width, gain=0.5)
        self.attention = Conv(width, pools, gain=0.1)
        self.speech = perceptron(pools * (pool_width + 1), 64, 1)
        self.activity = Conv(width, 1, gain=0.1) if has_activity else None
        self._pools, self._pool_width = pools, pool_width

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        """From (windows, frames, bands) to outputs of shape (windows, steps, size), a step every 0.1 s.

        They are each step's share of the `sums`, and the log-odds of `speech` in its window and of
        `activity` in the step itself.
        """
        planes = _planes(features.transpose(1, 2).unsqueeze(1))
        if self.training:
            planes = planes.contiguous(memory_format=torch.channels_last)
        with in_bfloat16(self, planes):
            hidden = self.trunk(planes)
        hidden = hidden.float()
        # Squared, so that a few clean decays can outweigh many steps that say nothing.
        weights = functional.softplus(self.attention(hidden)).square()
        values = self.values(hidden).reshape(features.shape[0], self._pools, self._pool_width, -1)
        sums = torch.cat([values * weights, weights], 2).flatten(1, 2)
        speech = self.speech(_averages(sums.sum(2), self._pools, self._pool_width))
        outputs = {"sums": sums, "speech": speech[:, :, None].expand(-1, -1, sums.shape[2])}
        if self.activity:
            outputs["activity"] = self.activity(hidden)[:, 0:1, 0]
        return {name: output.transpose(1, 2) for name, output in outputs.items()}


class Head(nn.Module):
    def __init__(self, sizes: dict[str, int], pools: int, pool_width: int, widths: list[int]) -> None:
        super().__init__()
        self._pools, self._pool_width = pools, pool_width
        self._sizes = {name: size for name, size in sizes.items() if name != "log_p"}
        self.t60 = perceptron(pools * (pool_width + 1), widths[0], widths[0], sizes["log_p"])
        self.details = perceptron(pools * (pool_width + 1), *widths, sum(self._sizes.values()))

    def forward(self, sums: Tensor) -> dict[str, Tensor]:
        """From (rows, sums) to `log_p`, the log-probabilities of the T60 grid, and the `_DETAILS`."""
        averages = _averages(sums, self._pools, self._pool_width)
        scale, offset = (
            torch.tensor([_DETAILS[name][i] for name, size in self._sizes.items() for _ in range(size)]).to(
                sums
            )
            for i in (1, 2)
        )
        details = (self.details(averages) * scale + offset).split(list(self._sizes.values()), 1)
        return {"log_p": self.t60(averages).log_softmax(1)} | dict(zip(self._sizes, details, strict=True))


def _planes(levels: Tensor) -> Tensor:
    """Each band's level over the whole window's, over its own mean, and over its own noise.

    The last flattens the deep random dips that a logarithm makes of noise, which would hide a faint decay.
    """
    power = levels.exp()
    smoothed = functional.avg_pool2d(power, (1, _NOISE_SMOOTHING_FRAMES))
    over_noise = torch.log(1 + power * smoothed.reciprocal().mean(3, keepdim=True))
    return torch.cat([levels * 0.25 + 1, (levels - levels.mean(3, keepdim=True)) * 0.5, over_noise * 0.5], 1)


def _averages(sums: Tensor, pools: int, pool_width: int) -> Tensor:
    """Each pool's weighted means, with how much weight stands behind them."""
    totals, weights = sums.reshape(-1, pools, pool_width + 1).split([pool_width, 1], 2)
    return torch.cat([totals / (weights + 0.1), torch.log(weights + 1) * 0.5 - 1], 2).flatten(1)


class DefaultNetwork(Network):
    method = "default"

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__()
        self._settings: dict[str, Any] = settings | {"takes_batches": True}
        shape = settings["network"]
        pools = shape["pools"], shape["pool_width"]
        self.front_end = MelFrontEnd(**settings["front_end"])
        self.encoder = Encoder(shape["trunk"], *pools, "activity" in settings["encoder_outputs"])
        self.head = Head(settings["head_outputs"], *pools, shape["head_widths"])
        self._anchor: Anchor | None = None
        self.grid: Tensor
        self.register_buffer("grid", torch.linspace(*settings["log_t60_grid"]), persistent=False)

    def rebuilt(self, settings: dict[str, Any]) -> "DefaultNetwork":
        return DefaultNetwork(settings)

    def anchor_to(self, earlier: Network, share: float) -> None:
        assert isinstance(earlier, DefaultNetwork)
        self._anchor = Anchor(earlier.encoder, earlier.head, share)

    def example_options(self) -> dict[str, Any]:
        return {"front_end": self.front_end}

    def settings(self) -> dict[str, Any]:
        return self._settings

    def loss(self, batch: Batch) -> Tensor:
        return scene_loss(self.encoder, self.head, self.grid, batch, self._anchor)

    def to_onnx(self) -> onnx.ModelProto:
        features = torch.zeros(2, 100, self.front_end.bands)
        sums = torch.zeros(2, self._settings["encoder_outputs"]["sums"])
        axes = {"features": {0: "windows", 1: "frames"}}
        encoder = trace(_Half(self, "encoder"), {"features": features}, ["encoded"], axes)
        head = trace(_Half(self, "head"), {"sums": sums}, ["judged"], {"sums": {0: "rows"}})
        return either("listening", encoder, head)


class _Half(nn.Module):
    """One half under its name in the whole network, with its outputs joined along the last of three axes."""

    def __init__(self, network: DefaultNetwork, name: str) -> None:
        super().__init__()
        self.add_module(name, network.get_submodule(name))
        self.eval()

    def forward(self, given: Tensor) -> Tensor:
        joined = torch.cat(list(next(self.children())(given).values()), -1)
        return joined if joined.ndim == 3 else joined[:, None]
