"""What widgets are made of. Each carries a still picture, which is what a report shows."""

import base64
from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets
from IPython.display import display

from rlnb.views.common.canvas import Plot

WIDGET = "application/vnd.jupyter.widget-view+json"
_ABOUT = "A still of the widget"
# The still hides while the widget is on the page. Without a kernel, JupyterLab has only an error
# to show for the widget, and then that hides.
_STILL = """<style>
body:has(.live-{id}) .still-{id},
.jp-OutputArea-child:has(+ * .still-{id}):not(:has(.live-{id})) {{ display: none }}
</style><img class="still-{id}" alt="{about}" src="data:image/png;base64,{data}">"""


class Picture(ipywidgets.VBox):
    """Controls above a picture."""

    def __init__(self, *controls: ipywidgets.Widget):
        self.image = ipywidgets.Image(format="png", layout={"max_width": "840px"})
        super().__init__([*controls, self.image])
        self.add_class(f"live-{self.model_id}")

    def _ipython_display_(self, **_: Any) -> None:
        bundle = self._repr_mimebundle_()
        still = _STILL.format(id=self.model_id, about=_ABOUT, data=bundle["image/png"])
        display({WIDGET: bundle[WIDGET], "text/plain": ""}, raw=True)
        display({"text/html": still, "text/plain": _ABOUT}, raw=True)

    def _repr_mimebundle_(self, **_: Any) -> Any:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        return {
            WIDGET: view,
            "image/png": base64.b64encode(self.image.value).decode(),
            "text/plain": _ABOUT,
        }


def scrubber(
    decisions: int, choice: ipywidgets.Dropdown, draw: Callable[[int, Any], Plot]
) -> Picture:
    """A slider over an episode, beside `choice` if that has several options."""
    now = ipywidgets.IntSlider(
        decisions // 4, 0, decisions - 1, description="decision", continuous_update=False
    )
    widget = Picture(ipywidgets.HBox([now, choice] if len(choice.options) > 1 else [now]))

    def redraw(_: object = None) -> None:
        widget.image.value = draw(now.value, choice.value).png()

    for control in (now, choice):
        control.observe(redraw, "value")
    redraw()
    return widget


def buttons(actions: Mapping[str, Callable[[], None]]) -> ipywidgets.HBox:
    row = [ipywidgets.Button(description=label) for label in actions]
    for button in row:
        button.on_click(lambda pressed: actions[pressed.description]())
    return ipywidgets.HBox(row, layout={"flex_flow": "row wrap"})
