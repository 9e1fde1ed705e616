"""What the default network is fitted to: its examples' layout, their crops, and the loss on them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from roomtail.features.mel import MelFrontEnd
from roomtail.models.calibration import LEVEL_LIMITS_DB
from roomtail.models.default import FRAMES_PER_STEP
from roomtail.results import DECAY_TIMES_S, OCTAVES_HZ
from roomtail.simulation.levels import BLOCK_SAMPLES
from roomtail.simulation.scenes import Scene
from roomtail.simulation.signals import Signal
from roomtail.training.recipe import Batch, Example

Half = Callable[[Tensor], dict[str, Tensor]]

WINDOW_S = 10
WINDOWS_PER_SCENE = 4

# Features are held as bytes, in these steps of the natural log.
_LOWEST_LEVEL, _LEVEL_STEP = -16.2, 0.1
# Few lengths, since kernels are tuned for each.
_CROP_FRAMES = (56, 96, 160, 240, 240, 320, 320, 400, 400, 480, 480, 560, 640, 720, 784, 784)
# The weight of the loss on one window, on two pooled and on all four.
_WEIGHT_OF_POOLED = {1: 0.7, 2: 0.1, WINDOWS_PER_SCENE: 0.2}
# For C50, DRR and SNR.
_LEVEL_WEIGHTS_PER_DB = (0.3, 0.15, 0.06)
_TWIN_WEIGHT = 8.0
_DEAD_T60 = 0.18
_MID_OCTAVES = [OCTAVES_HZ.index(500), OCTAVES_HZ.index(1000)]
# Each output's weight in the loss over its typical error, which is how sharply its labels would hold it.
_ANCHOR_STIFFNESS = {
    "octaves": [3.0] * len(OCTAVES_HZ),
    "levels_db": [0.2, 0.06, 0],
    "mid": [10.0],
    "sti": [300.0],
}


class Anchor(NamedTuple):
    """An earlier network, whose answers make up `share` of the loss on ordinary scenes.

    Those have one talker who does not sing, a room that is not dead, and no enhancer.
    """

    encoder: Half
    head: Half
    share: float


def unlabelled_example(clips: Signal, front_end: MelFrontEnd) -> Example:
    """The windows of one scene, with no speech in them. A target that is not known is NaN."""
    levels = (np.stack([front_end(clip) for clip in clips]) - _LOWEST_LEVEL) / _LEVEL_STEP
    unknown = {
        "log_t60": (),
        "log_t60_octaves": len(OCTAVES_HZ),
        "held": len(OCTAVES_HZ),
        "levels_db": (len(clips), 3),
        "sti": (),
        "processed": (),
        "decay_db": len(OCTAVES_HZ) * len(DECAY_TIMES_S),
    }
    return {name: np.full(shape, np.nan, np.float32) for name, shape in unknown.items()} | {
        "features": levels.round().clip(0, 255).astype(np.uint8),
        "speaking": np.zeros((len(clips), clips.shape[1] // BLOCK_SAMPLES), bool),
        "has_twins": np.array(False),
        "is_ordinary": np.array(False),
    }


def scene_example(scene: Scene, front_end: MelFrontEnd) -> Example:
    labels = scene.room.labels
    targets = {
        "log_t60": np.log(labels.t60),
        "log_t60_octaves": np.log(labels.t60_octaves),
        "held": [scene.low_hz <= 0.9 * hz and scene.high_hz >= 1.15 * hz for hz in OCTAVES_HZ],
        "levels_db": np.clip(
            [(scene.c50_db, scene.drr_db, snr_db) for snr_db in scene.snr_db], *LEVEL_LIMITS_DB
        ),
        "sti": labels.sti,
        "processed": scene.is_processed,
        "decay_db": np.ravel(labels.decay_db),
    }
    known = {name: np.array(target, np.float32) for name, target in targets.items()}
    has_one_talker = np.isfinite(scene.c50_db) and not scene.is_sung
    is_ordinary = np.array(has_one_talker and not scene.is_processed and labels.t60 > _DEAD_T60)
    return (
        unlabelled_example(scene.clips, front_end)
        | known
        | {"speaking": scene.speaking, "is_ordinary": is_ordinary}
    )


def cropped(batch: Batch, start: int, frames: int, colour: Tensor | float = 0) -> tuple[Tensor, Tensor]:
    """The features of a crop as (windows, frames, bands), and whether anyone speaks at each of its steps."""
    levels = batch["features"][:, :, start : start + frames] * _LEVEL_STEP + (_LOWEST_LEVEL + colour)
    levels = (levels - levels.exp().mean((2, 3), keepdim=True).log()).flatten(0, 1)
    # A step is centred on its first frame, whose own centre is one hop later.
    blocks = torch.arange(start + 1, start + 1 + frames, FRAMES_PER_STEP) // FRAMES_PER_STEP
    return levels, batch["speaking"].flatten(0, 1)[:, blocks]


def mid_target(batch: Batch) -> Tensor:
    return batch["log_t60_octaves"][:, _MID_OCTAVES].exp().mean(1).log()


def scene_loss(encoder: Half, head: Half, grid: Tensor, batch: Batch, anchor: Anchor | None) -> Tensor:
    """The loss on one random crop of each window, lightly recoloured since each is seen many times."""
    scenes, windows, all_frames, bands = batch["features"].shape
    frames = _CROP_FRAMES[int(torch.randint(len(_CROP_FRAMES), ()))]
    start = int(torch.randint(all_frames - frames + 1, ())) if torch.rand(()) < 0.8 else 0
    colour = functional.interpolate(
        0.25 * torch.randn(scenes, 1, 6, device=grid.device), bands, mode="linear"
    )
    features, speaking = cropped(batch, start, frames, colour[:, None])
    encoded = encoder(features)

    # Less than a syllable or two is neither speech nor its absence.
    steps = speaking.sum(1)
    has_speech = torch.where((steps == 0) | (steps > 4), (steps > 0).float(), torch.nan)
    # Music that passes for speech costs more than speech that is missed, since one window can decide a track.
    loss = 3 * (_surprise(encoded["speech"][:, 0, 0], has_speech) * (2 - has_speech.nan_to_num())).mean()
    if "activity" in encoded:
        loss += _surprise(encoded["activity"][:, :, 0], speaking.float()).mean()

    def pooled(per_window: Tensor) -> Tensor:
        """From (scenes, windows, ...) to one row for each window, each pair and each whole scene."""
        return torch.cat([per_window.unflatten(1, (-1, n)).mean(2) for n in _WEIGHT_OF_POOLED], 1)

    counts = grid.new_tensor([n for n in _WEIGHT_OF_POOLED for _ in range(windows // n)])
    weights = grid.new_tensor([_WEIGHT_OF_POOLED[int(n)] * n / windows for n in counts.tolist()])
    # Twins are the same sound twice, so the whole scene holds no more evidence than a pair.
    weights = weights * ~(batch["has_twins"][:, None] & (counts == windows))

    def judged(by: Half, step_sums: Tensor) -> dict[str, Tensor]:
        sums = pooled(step_sums.sum(1).unflatten(0, (-1, windows))) * counts[:, None]
        return {name: each.unflatten(0, sums.shape[:2]) for name, each in by(sums.flatten(0, 1)).items()}

    outputs = judged(head, encoded["sums"])
    mean_log = outputs["log_p"].exp() @ grid
    by_row = _room_loss(outputs, mean_log, grid, batch, pooled(batch["levels_db"]))
    if anchor and (is_ordinary := batch["is_ordinary"]).any():
        # The anchor hears each twin's original. Its answer varies with the phase of its strides, so it hears
        # a random shift, which makes the target the mean over phases.
        shift = int(torch.randint(1, FRAMES_PER_STEP, ()))
        shifted = start + shift if start + shift + frames <= all_frames else start - shift
        heard = cropped(batch, shifted, frames, colour[:, None])[0].unflatten(0, (scenes, 2, -1))
        heard = torch.where(batch["has_twins"].view(-1, 1, 1, 1, 1), heard[:, :1], heard)[is_ordinary]
        with torch.no_grad():
            earlier = judged(anchor.head, anchor.encoder(heard.flatten(0, 2))["sums"])
        distance = _distance({name: each[is_ordinary] for name, each in outputs.items()}, earlier, grid)
        by_row[is_ordinary] = torch.lerp(by_row[is_ordinary], distance, anchor.share)
    originals, twins = mean_log[:, :windows].chunk(2, 1)
    inconsistency = (originals - twins).abs().mean(1) * batch["has_twins"]
    return loss + ((by_row * weights).sum(1) + _TWIN_WEIGHT * inconsistency).mean()


def _room_loss(
    outputs: dict[str, Tensor], mean_log: Tensor, grid: Tensor, batch: Batch, levels_db: Tensor
) -> Tensor:
    """(scenes, rows). A network from a format 1 model lacks the outputs from `mid` on."""
    log_t60 = batch["log_t60"][:, None]
    # A label is shared between its nearest grid points, so that the mean can fall between them.
    target = (-0.5 * ((grid - log_t60[..., None]) / 0.03) ** 2).softmax(2).nan_to_num()
    loss = -(target * outputs["log_p"]).sum(2) + 2 * _error(mean_log, log_t60)
    octaves = mean_log.detach()[..., None] + outputs["octaves"]
    loss += 3 * _error(octaves, batch["log_t60_octaves"][:, None]).mean(2)
    loss += _error(outputs["levels_db"], levels_db) @ grid.new_tensor(_LEVEL_WEIGHTS_PER_DB)
    loss += _surprise(outputs["held"], batch["held"][:, None]).mean(2)
    if "mid" not in outputs:
        return loss
    mid, true_mid = mean_log.detach() + outputs["mid"][..., 0], mid_target(batch)[:, None]
    loss += 1.5 * _error(mid, true_mid) + 10 * _error(outputs["sti"][..., 0], batch["sti"][:, None])
    loss += 1.5 * _surprise(outputs["processed"][..., 0], batch["processed"][:, None])
    loss += 0.15 * _error(outputs["decay_db"], batch["decay_db"][:, None]).mean(2)
    errors = torch.cat(
        [(true_mid - mid)[..., None], (levels_db - outputs["levels_db"])[..., ::2]], 2
    ).detach()
    return loss + _margin_loss(outputs["margins"].unflatten(2, (3, 2)), errors).mean((2, 3))


def _distance(outputs: dict[str, Tensor], earlier: dict[str, Tensor], grid: Tensor) -> Tensor:
    """(scenes, rows): smooth, so that it pulls gently where the two networks nearly agree."""
    p = earlier["log_p"].exp()
    distance = (p * (earlier["log_p"] - outputs["log_p"])).sum(2)
    distance += 7 * ((p - outputs["log_p"].exp()) @ grid).square()
    for name in _ANCHOR_STIFFNESS.keys() & outputs.keys() & earlier.keys():
        distance += 0.5 * (outputs[name] - earlier[name]).square() @ grid.new_tensor(_ANCHOR_STIFFNESS[name])
    return distance


def _margin_loss(log_margins: Tensor, errors: Tensor) -> Tensor:
    """The quantile loss on logs, which is least where each margin is passed one time in twenty."""
    excess = torch.stack([-errors, errors], -1).nan_to_num().clamp(min=1e-3).log() - log_margins
    return 5 * torch.maximum(0.95 * excess, -0.05 * excess) * errors.isfinite()[..., None]


def _error(estimate: Tensor, target: Tensor) -> Tensor:
    return (estimate - target.nan_to_num()).abs() * target.isfinite()


def _surprise(log_odds: Tensor, target: Tensor) -> Tensor:
    return (functional.softplus(log_odds) - log_odds * target.nan_to_num()) * target.isfinite()
