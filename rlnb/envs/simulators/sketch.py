"""Flat pictures of our simulators, with no OpenGL."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

BLUE, ORANGE, GREEN, PINK, DARK = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#444444"
_SIDE = 640  # drawn at twice the final size, which smooths the edges


class Sketch:
    """A square picture, `span` wide, around `centre`. Points are complex numbers, x + iy."""

    def __init__(self, centre: complex, span: float):
        self.centre, self.scale = centre, _SIDE / span
        self.image = Image.new("RGB", (_SIDE, _SIDE), "#f6f6f2")
        self.pen = ImageDraw.Draw(self.image)
        self.pen.rectangle((0, 0, _SIDE - 1, _SIDE - 1), outline="#bbbbbb", width=2)

    def _box(self, at: complex, radius: float) -> tuple[float, float, float, float]:
        offset, r = (at - self.centre) * self.scale, radius * self.scale
        x, y = _SIDE / 2 + offset.real, _SIDE / 2 - offset.imag
        return x - r, y - r, x + r, y + r

    def disc(self, at: complex, radius: float, colour: str) -> None:
        self.pen.ellipse(self._box(at, radius), colour)

    def square(self, at: complex, radius: float, colour: str) -> None:
        self.pen.rectangle(self._box(at, radius), colour)

    def ring(self, at: complex, radius: float, colour: str) -> None:
        self.pen.ellipse(self._box(at, radius), outline=colour, width=2)

    def polygon(self, corners: np.ndarray, colour: str) -> None:
        self.pen.polygon([self._box(at, 0)[:2] for at in corners], colour)

    def line(self, start: complex, end: complex, colour: str, width: int = 3) -> None:
        self.pen.line([self._box(at, 0)[:2] for at in (start, end)], colour, width)

    def text(self, at: complex, words: str, colour: str = "white") -> None:
        self.pen.text(self._box(at, 0)[:2], words, colour, ImageFont.load_default(26), "mm")

    def picture(self) -> np.ndarray:
        return np.array(self.image.reduce(2))
