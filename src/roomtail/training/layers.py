"""Layers on (batch, channels, bands, frames), of the kinds that ONNX Runtime runs near a core's peak."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


class Conv(nn.Module):
    """A convolution that keeps its weights as a matrix, which is what the Muon optimiser takes."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: tuple[int, int] = (1, 1),
        stride: tuple[int, int] = (1, 1),
        dilation: int = 1,
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        fan_in = inputs * kernel[0] * kernel[1]
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) * gain * (2 / fan_in) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self._shape = (outputs, inputs, *kernel)
        self._stride = stride
        self._dilation = (1, dilation)
        self._padding = ((kernel[0] - stride[0] + 1) // 2, dilation * (kernel[1] - 1) // 2)

    def forward(self, x: Tensor) -> Tensor:
        return self._convolve(x, self.weight.view(self._shape))

    def _convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        return functional.conv2d(x, weight, self.bias, self._stride, self._padding, self._dilation)


class Down(Conv):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).relu()


class Residual(Conv):
    def __init__(self, channels: int, kernel: tuple[int, int], dilation: int = 1) -> None:
        super().__init__(channels, channels, kernel, dilation=dilation, gain=0.3)

    def forward(self, x: Tensor) -> Tensor:
        if not torch.onnx.is_in_onnx_export():
            return (x + super().forward(x)).relu()
        # The runtime adds the identity to the weights once, which saves a pass over x in every call.
        channels, _, bands, frames = self._shape
        identity = functional.pad(torch.eye(channels)[:, :, None, None], [frames // 2] * 2 + [bands // 2] * 2)
        return self._convolve(x, self.weight.view(self._shape) + identity).relu()


class Bottleneck(nn.Module):
    """A residual step along time, through fewer channels."""

    def __init__(self, channels: int, inner: int) -> None:
        super().__init__()
        self.narrow = Down(channels, inner, (1, 3))
        self.widen = Conv(inner, channels, gain=0.15)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.widen(self.narrow(x))


class Context(nn.Module):
    """Lets every frame know the whole window, such as where its noise lies, for almost no arithmetic."""

    def __init__(self, channels: int, inner: int) -> None:
        super().__init__()
        self.summarise = Down(channels, inner)
        self.gate = Conv(inner, channels, gain=0.1)
        self.shift = Conv(inner, channels, gain=0.1)

    def forward(self, x: Tensor) -> Tensor:
        summary = self.summarise(x.mean(3, keepdim=True))
        return x * (2 * self.gate(summary).sigmoid()) + self.shift(summary)


class Recurrent(nn.Module):
    """A residual pass forwards and backwards in time, over a single band."""

    def __init__(self, channels: int, inner: int) -> None:
        super().__init__()
        self.gru = nn.GRU(channels, inner, bidirectional=True)
        self.widen = Conv(2 * inner, channels, gain=0.5)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            states = self.gru(x.squeeze(2).permute(2, 0, 1).float())[0]
        return x + self.widen(states.permute(1, 2, 0).unsqueeze(2))


class Attention(nn.Module):
    """A residual step of self-attention along time, over a single band."""

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        self.project = Conv(channels, 3 * channels, gain=0.7)
        self.merge = Conv(channels, channels, gain=0.15)
        self._channels, self._heads = channels, heads

    def forward(self, x: Tensor) -> Tensor:
        rows = functional.layer_norm(x[:, :, 0].transpose(1, 2), [self._channels])
        projected = functional.linear(rows, self.project.weight, self.project.bias)
        by_head = projected.reshape(x.shape[0], -1, 3, self._heads, self._channels // self._heads)
        queries, keys, values = by_head.permute(2, 0, 3, 1, 4).unbind(0)
        attended = functional.scaled_dot_product_attention(queries, keys, values)
        merged = functional.linear(attended.transpose(1, 2).flatten(2), self.merge.weight, self.merge.bias)
        return x + merged.transpose(1, 2).unsqueeze(2)


def has_bfloat16(x: Tensor) -> bool:
    """Whether this tensor's device is faster in bfloat16. A CPU without the instructions is far slower."""
    return x.is_cuda or bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def in_bfloat16(module: nn.Module, x: Tensor) -> torch.autocast:
    """A context that lowers the precision while the module trains, where that is faster."""
    return torch.autocast(x.device.type, torch.bfloat16, enabled=module.training and has_bfloat16(x))


def perceptron(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.SiLU()]
    return nn.Sequential(*layers[:-1])
