"""What widgets are made of. Each carries a still picture, which is what a report shows."""

import base64
from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets


class Picture(ipywidgets.VBox):
    """Controls above a picture."""

    def __init__(self, *controls: ipywidgets.Widget):
        self.image = ipywidgets.Image(format="png", layout={"max_width": "840px"})
        super().__init__([*controls, self.image])

    def _repr_mimebundle_(self, **options: Any) -> Any:
        still = {"image/png": base64.b64encode(self.image.value).decode()}
        return (
            super()._repr_mimebundle_(**options) | still | {"text/plain": "A still of the widget"}
        )


def buttons(actions: Mapping[str, Callable[[], None]]) -> ipywidgets.HBox:
    row = [ipywidgets.Button(description=label) for label in actions]
    for button in row:
        button.on_click(lambda pressed: actions[pressed.description]())
    return ipywidgets.HBox(row, layout={"flex_flow": "row wrap"})
