"""A small neural speech enhancer. The default model hears its work in training, so as to know real ones."""

import numpy as np
import onnx
import torch
from numpy.random import Generator
from torch import Tensor, nn

from roomtail.results import SAMPLE_RATE
from roomtail.simulation.corpus import Corpus
from roomtail.simulation.enhancers import BANDS, band_power, denoiser_input
from roomtail.simulation.levels import add_noise
from roomtail.simulation.noises import draw_background
from roomtail.simulation.rooms import draw_room
from roomtail.simulation.talk import draw_talk
from roomtail.training.export import trace
from roomtail.training.layers import Conv, Down, Residual, in_bfloat16
from roomtail.training.muon import muon_and_adam
from roomtail.training.recipe import Batch, Example, Network, Recipe, warm_up_then_decay

_SAMPLES = 4 * SAMPLE_RATE
# One mask for each late T60 and early time: it keeps the room, shortens its decay, or all but removes it.
_TARGETS_S = ((np.inf, 0.05), (0.4, 0.03), (0.15, 0.005))
_WIDTH = 160
_COMPRESSION = 0.3


def denoiser_example(rng: Generator, corpus: Corpus, number: int) -> Example:
    room = draw_room(rng, corpus.rooms)
    talk = draw_talk(rng, corpus, room, _SAMPLES, clips=1, at_once=1)
    wanted = [talk.heard(*target_s)[0] for target_s in _TARGETS_S]
    power = band_power(
        add_noise(wanted[0], draw_background(rng, corpus, room, _SAMPLES)[0], rng.uniform(0, 35))
    )
    gains = np.sqrt(np.minimum([band_power(each) / power for each in wanted], 1)).transpose(0, 2, 1)
    return {"levels": denoiser_input(power).astype(np.float16), "gains": gains.astype(np.float16)}


class Denoiser(Network):
    """Like a call's enhancer, it remembers the past. Of the future it knows two frames and the mean level."""

    method = "denoiser"

    def __init__(self) -> None:
        super().__init__()
        self.before = nn.Sequential(Down(2 * BANDS, _WIDTH, (1, 3)), Residual(_WIDTH, (1, 3)))
        self.lstm = nn.LSTM(_WIDTH, _WIDTH)
        self.after = nn.Sequential(
            Down(2 * _WIDTH, 2 * _WIDTH), Conv(2 * _WIDTH, len(_TARGETS_S) * BANDS, gain=0.3)
        )

    def forward(self, levels: Tensor) -> Tensor:
        """From (clips, bands, frames) to gains of shape (clips, masks, bands, frames)."""
        planes = torch.cat([levels * 0.25 + 1, (levels - levels.mean(2, keepdim=True)) * 0.5], 1)
        with in_bfloat16(self, levels):
            present = self.before(planes.unsqueeze(2))
            past = self.lstm(present.squeeze(2).permute(2, 0, 1))[0].permute(1, 2, 0).unsqueeze(2)
            log_odds = self.after(torch.cat([present, past], 1))
        return (3 * log_odds.float()).sigmoid().reshape(levels.shape[0], len(_TARGETS_S), BANDS, -1)

    def loss(self, batch: Batch) -> Tensor:
        """The error in compressed magnitudes, which makes enhancers cut faint decays hard."""
        levels = batch["levels"].float()
        kept, wanted = (
            (_COMPRESSION * ((gains + 1e-4).log() + levels[:, None] / 2)).exp()
            for gains in (self(levels), batch["gains"].float())
        )
        return (kept - wanted).square().mean()

    def to_onnx(self) -> onnx.ModelProto:
        return trace(self, {"levels": torch.zeros(1, BANDS, 100)}, ["gains"], {"levels": {2: "frames"}})


RECIPES = {
    "denoiser": Recipe(
        make_example=denoiser_example,
        make_network=Denoiser,
        examples=8_000,
        epochs=20,
        batch_size=16,
        learning_rate=3e-3,
        make_optimizers=muon_and_adam,
        rate_at=warm_up_then_decay,
    )
}
