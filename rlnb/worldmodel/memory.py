"""Refusing, before any work, settings that cannot fit in memory."""

import torch

from rlnb.envs.observations import IMAGE_SIDE
from rlnb.envs.spaces import Spec
from rlnb.method import available_bytes
from rlnb.runs.errors import BadInput
from rlnb.worldmodel.settings import WorldModelSettings


def check_memory(s: WorldModelSettings, spec: Spec, imagined: int, device: torch.device) -> None:
    """`imagined` is the number of latent states that the behaviour holds at once."""
    pixels = IMAGE_SIDE**2 * sum(spec.images.values())
    row = pixels + 4 * (spec.vector_size + spec.action_size + 1) + 2
    replay = row * min(s.replay_rows, s.steps // s.action_repeat)
    # Rough counts of the floats kept for the backward pass, and of weights with Adam's copies.
    per_state = 12 * s.belief + 6 * s.hidden + 8 * s.state_size + 16 * s.units
    per_frame = 6 * pixels + len(spec.images) * s.channels * (
        1500 if s.convolutions == "light" else 6000
    )
    weights = 4 * (3 * s.belief * (s.belief + 2 * s.hidden) + 10 * s.units**2)
    weights += 4 * len(spec.images) * (5000 if s.convolutions == "paper" else 200) * s.channels**2
    rows = s.batch * s.sequence
    update = 4 * (rows * per_frame + (rows * (1 + s.overshooting) + imagined) * per_state + weights)
    ram = available_bytes()
    room = torch.cuda.mem_get_info(device)[1] if device.type == "cuda" else ram - replay
    if replay > ram or update > room:
        fix = "replay_rows or steps" if replay > update else "batch, sequence or the network sizes"
        raise BadInput(
            f"These settings need about {replay / 1e9:,.1f} GB for replay and {update / 1e9:,.1f} "
            f"GB for one update, and this machine has {ram / 1e9:,.1f} GB. Lower {fix}."
        )
