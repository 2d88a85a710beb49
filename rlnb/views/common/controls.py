"""What widgets are made of. Each carries a still picture, which is what a report shows."""

import base64
from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets


class Picture(ipywidgets.VBox):
    """Controls above a picture."""

    _ipython_display_ = None  # by which ipywidgets 7 would show itself, without the still

    def __init__(self, *controls: ipywidgets.Widget):
        self.image = ipywidgets.Image(format="png", layout={"max_width": "840px"})
        super().__init__([*controls, self.image])

    def _repr_mimebundle_(self, **_: Any) -> Any:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        return {
            "application/vnd.jupyter.widget-view+json": view,
            "image/png": base64.b64encode(self.image.value).decode(),
            "text/plain": "A still of the widget",
        }


def buttons(actions: Mapping[str, Callable[[], None]]) -> ipywidgets.HBox:
    row = [ipywidgets.Button(description=label) for label in actions]
    for button in row:
        button.on_click(lambda pressed: actions[pressed.description]())
    return ipywidgets.HBox(row, layout={"flex_flow": "row wrap"})
