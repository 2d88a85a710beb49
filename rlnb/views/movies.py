"""Videos, embedded in the page as H.264."""

import base64
import io
import subprocess
import tempfile
from collections.abc import Sequence
from html import escape
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image

from rlnb.training.run import Run
from rlnb.views.canvas import Html, note
from rlnb.views.playing import record

LARGEST_SIDE = 400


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
    tag = f'<video controls loop muted src="{source}" poster="{poster}"></video>'
    return Html(
        f'<figure style="margin:0">{tag}<figcaption>{escape(caption)}</figcaption></figure>',
        caption,
    )


def _shrink(frame: np.ndarray) -> np.ndarray:
    picture = Image.fromarray(frame[..., :3].astype(np.uint8))
    picture.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    return np.asarray(picture)


def video(run: Run, decisions: int = 250) -> Html:
    """The final policy beside random actions, from the same start."""
    method = run.method()
    plays = [record(method, policy, decisions, draw=True) for policy in (None, method.policy())]
    if plays[0].why_no_frames:
        return note(f"No video. {plays[0].why_no_frames}")
    length = max(len(play.frames) for play in plays)
    frames = [
        np.hstack([_shrink(play.frames[min(t, len(play.frames) - 1)]) for play in plays])
        for t in range(length)
    ]
    chance, ours = (f"{play.rows['reward'].sum():,.0f}" for play in plays)
    caption = f"Left: random actions earn {chance} in this clip. Right: the agent earns {ours}."
    return movie(frames, max(12, min(30, 100 / run.config.action_repeat)), caption)
