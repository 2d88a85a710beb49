"""Videos, embedded in the page as H.264."""

import base64
import io
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import closing
from html import escape
from pathlib import Path
from typing import Any

import imageio_ffmpeg
import numpy as np
from PIL import Image

from rlnb.envs.base import CannotRender
from rlnb.methods.evaluate import RandomPolicy
from rlnb.rl.policies import Policy
from rlnb.runs.progress import number
from rlnb.training.run import Run
from rlnb.views.common.canvas import Html, note
from rlnb.views.common.playing import episode, open_env


def encode(frames: Sequence[np.ndarray], rate: float) -> bytes:
    """An MP4 file of frames [height, width, 3]."""
    height, width = frames[0].shape[:2]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "video.mp4"
        source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {rate} -i -"
        # Browsers play this pixel format only, and it needs even sides.
        target = "-pix_fmt yuv420p -vf pad=ceil(iw/2)*2:ceil(ih/2)*2"
        target += " -c:v libx264 -preset veryfast -threads 1"
        command = [imageio_ffmpeg.get_ffmpeg_exe(), *source.split(), *target.split(), str(path)]
        subprocess.run(command, input=np.stack(frames).tobytes(), capture_output=True, check=True)
        return path.read_bytes()


def movie(frames: Sequence[np.ndarray], rate: float, caption: str) -> Html:
    try:
        data = base64.b64encode(encode(frames, rate)).decode()
    except (OSError, RuntimeError, subprocess.CalledProcessError):
        return note("No video: ffmpeg does not work here. Install it, or set IMAGEIO_FFMPEG_EXE.")
    ending = io.BytesIO()  # shown until the video plays, and on paper
    Image.fromarray(frames[-1]).save(ending, "JPEG")
    poster = f"data:image/jpeg;base64,{base64.b64encode(ending.getvalue()).decode()}"
    source = f"data:video/mp4;base64,{data}"
    style = "min-width:min(480px,100%)"  # a video of 64×64 frames would hide behind its controls
    tag = f'<video controls loop muted style="{style}" src="{source}" poster="{poster}"></video>'
    return Html(
        f'<figure style="margin:0">{tag}<figcaption>{escape(caption)}</figcaption></figure>',
        caption,
    )


def film(method: Any, policy: Policy, decisions: int) -> tuple[list[np.ndarray], float]:
    """The frames of one episode, and the reward earned in them."""
    turns = episode(method, policy, decisions, draw=range(decisions + 1))
    moments = [turns[0].frame, *(turn.next_frame for turn in turns)]
    frames = [frame for frame in moments if frame is not None]
    if not frames:
        with closing(open_env(method)) as env:
            env.reset()
            env.render()  # which raises the reason
    return frames, sum(turn.step.reward.mean() for turn in turns)


def video(run: Run, decisions: int = 250) -> Html:
    """The final policy beside random actions, from the same start."""
    method = run.method()
    try:
        policies = RandomPolicy(method.spec, method.settings), method.policy()
        (left, chance), (right, ours) = (film(method, policy, decisions) for policy in policies)
    except CannotRender as error:
        return note(f"No video. {error}")
    frames = [
        np.hstack([side[min(t, len(side) - 1)] for side in (left, right)])
        for t in range(max(len(left), len(right)))
    ]
    who = "team" if len(method.spec.agents) > 1 else "agent"
    caption = f"Left: random actions earn {number(chance)} in this clip. "
    caption += f"Right: the {who} earns {number(ours)}."
    if len(frames) > decisions:
        caption += f" The clip is the first {decisions} decisions."
    rate = max(12, min(30, 100 / run.config.action_repeat))
    return movie(frames, rate if len(frames) > 60 else 6, caption)
