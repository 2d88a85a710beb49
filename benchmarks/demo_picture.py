"""The README's picture, from the run that `make demo` leaves: `demo_picture.py RUN_FOLDER`."""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import rlnb
from rlnb import views
from rlnb.views.latents import record

run = rlnb.load(sys.argv[1])
method = run.method()
frames = record(method, 125, draw=True).frames
curve = Image.open(io.BytesIO(views.learning_curve(run).png())).convert("RGB")
strip = Image.fromarray(np.hstack([frames[t] for t in (0, 8, 12, 15, 19, 30, 124)]))
strip.thumbnail(curve.size)
picture = Image.fromarray(np.vstack([np.asarray(curve), np.asarray(strip)]))
picture.save(Path(__file__).parents[1] / "docs" / "figures" / "demo.png", optimize=True)
