"""Set Fabric up for one device, several, or several machines."""

import os
import socket
from contextlib import AbstractContextManager
from pathlib import Path

import torch
from lightning.fabric import Fabric
from lightning.fabric.strategies import DDPStrategy

from derain.errors import DerainError
from derain.nn.device import choose_device, has_bfloat16
from derain.training.recipe import Precision

_NODE_VARIABLES = ("MASTER_ADDR", "MASTER_PORT", "NODE_RANK")


class _OneMachine(DDPStrategy):
    """Its processes meet in a file, as PyTorch's own meeting point listens on every interface."""

    def __init__(self, scratch: Path) -> None:
        super().__init__(start_method="spawn")
        self._meeting = (scratch / "meeting").as_uri()

    def setup_environment(self) -> None:
        loopback = socket.if_nameindex()[0][1]
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
        backend = torch.distributed.get_default_backend_for_device(self.root_device)
        torch.distributed.init_process_group(
            backend, self._meeting, world_size=self.num_processes, rank=self.local_rank
        )
        super().setup_environment()


def open_fabric(name: str, devices: int, nodes: int, scratch: Path) -> Fabric:
    """`devices` counts those of each node. `scratch` is an empty folder that outlasts the run."""
    device = choose_device(name)
    strategy: str | DDPStrategy = _OneMachine(scratch) if devices > 1 else "auto"
    if nodes > 1:
        if not all(map(os.environ.get, _NODE_VARIABLES)):
            raise DerainError(f"--nodes needs the variables {', '.join(_NODE_VARIABLES)}")
        strategy = "ddp_spawn"
    return Fabric(accelerator=device.type, devices=devices, num_nodes=nodes, strategy=strategy)


def in_precision(precision: Precision, device: torch.device) -> AbstractContextManager[object]:
    """Fabric's own mixed precision also rounds the inputs, and bfloat16 is too coarse for them."""
    mixed = has_bfloat16(device) if precision == "auto" else precision == "bf16-mixed"
    return torch.autocast(device.type, torch.bfloat16, mixed)
