"""Muon (Jordan et al., 2024) for the hidden convolutions, and Adam for the rest."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from derain.training.recipe import Recipe

_ADAM_SHARE = 0.25  # of the recipe's learning rate


class Muon(Optimizer):
    """Momentum whose updates are orthogonalised.

    PyTorch's own takes only matrices, and works in bfloat16, which many CPUs must emulate.
    """

    def __init__(self, groups: list[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, {"weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            kernels, directions = group["params"], []
            for kernel in kernels:
                if not (state := self.state[kernel]):
                    state["momentum"] = torch.zeros_like(kernel)
                momentum = state["momentum"].lerp_(kernel.grad, 0.05)
                directions.append(kernel.grad.lerp(momentum, 0.95).flatten(1))
            kept = 1 - group["lr"] * group["weight_decay"]
            for kernel, update in zip(kernels, orthogonalise(directions), strict=True):
                kernel.mul_(kept).addcmul_(update.view(kernel.shape), group["lr"], value=-1)


def orthogonalise(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Five Newton-Schulz steps, which bring every singular value near one.

    Each step multiplies a matrix by a polynomial of its Gram matrix. So they are taken on the small
    Gram matrices alone, and only their product meets the matrix. All are padded into one batch.
    """
    side, length = (max(matrix.shape[axis] for matrix in matrices) for axis in (0, 1))
    batch = matrices[0].new_zeros(len(matrices), side, length)
    places = [(i, slice(m.shape[0]), slice(m.shape[1])) for i, m in enumerate(matrices)]
    for place, matrix in zip(places, matrices, strict=True):
        batch[place] = matrix
    grams = batch @ batch.mT
    scales = grams.diagonal(0, 1, 2).sum(1)[:, None, None] + 1e-14
    identity = torch.eye(side, device=grams.device)
    grams, products = grams / scales, identity / scales.sqrt()
    for _ in range(5):
        factors = torch.baddbmm(grams, grams, grams, beta=-4.775, alpha=2.0315) + 3.4445 * identity
        grams, products = factors @ grams @ factors, factors @ products
    batch = products @ batch
    return [batch[place] for place in places]


def make_optimizers(network: nn.Module, recipe: Recipe) -> list[Optimizer]:
    device, rate = next(network.parameters()).device, recipe.learning_rate
    adam = partial(torch.optim.Adam, fused=True, capturable=device.type == "cuda")

    def group(parameters: Iterable[Tensor], peak: float) -> list[dict[str, Any]]:
        """The rate is a tensor, so that a recorded step follows its changes."""
        current = torch.tensor(float(peak), device=device)
        return [{"params": list(parameters), "peak": peak, "lr": current}]

    if recipe.optimizer == "adam":
        return [adam(group(network.parameters(), rate), weight_decay=recipe.weight_decay)]
    kernels, rest = list[Tensor](), list[Tensor]()
    for name, parameter in network.named_parameters():
        if not parameter.requires_grad:
            continue
        hidden = parameter.dim() > 1 and not name.startswith("head.") and "hint" not in name
        (kernels if hidden else rest).append(parameter)
    return [
        Muon(group(kernels, rate), recipe.weight_decay),
        adam(group(rest, rate * _ADAM_SHARE), betas=(0.9, 0.99)),
    ]


def set_pace(optimizers: Iterable[Optimizer], step: int, progress: float) -> None:
    """Warm up for 100 steps or a tenth of the run, hold, and fall in a line over the last 70%."""
    pace = min(max((step + 1) / 100, 10 * progress), 1, (1 - progress) / 0.7)
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"].fill_(group["peak"] * pace)
