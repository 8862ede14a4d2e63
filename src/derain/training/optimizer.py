"""Muon (Jordan et al., 2024) for the hidden convolutions, and Adam for the rest."""

from collections.abc import Iterable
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

    def __init__(self, kernels: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for kernel in group["params"]:
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                momentum.lerp_(kernel.grad, 0.05)
                update = _orthogonalise(kernel.grad.lerp(momentum, 0.95).flatten(1))
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(update.view(kernel.shape), alpha=group["lr"])


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near one."""
    matrix = matrix.contiguous() / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix


def make_optimizers(network: nn.Module, recipe: Recipe) -> list[Optimizer]:
    if recipe.optimizer == "adam":
        decay = recipe.weight_decay
        return [torch.optim.Adam(network.parameters(), recipe.learning_rate, weight_decay=decay)]
    kernels, rest = list[Tensor](), list[Tensor]()
    for name, parameter in network.named_parameters():
        (rest if parameter.dim() == 1 or name.startswith("head.") else kernels).append(parameter)
    return [
        Muon(kernels, recipe.learning_rate, recipe.weight_decay),
        torch.optim.Adam(rest, recipe.learning_rate * _ADAM_SHARE, betas=(0.9, 0.99)),
    ]


def set_pace(optimizers: Iterable[Optimizer], step: int, progress: float) -> None:
    """Warm up for 100 steps or a tenth of the run, hold, and fall in a line over the last 70%."""
    pace = min(max((step + 1) / 100, 10 * progress), 1, (1 - progress) / 0.7)
    for optimizer in optimizers:
        optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * pace
