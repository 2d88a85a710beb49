"""The memory that a run will take, said before it starts."""

from contextlib import closing

from rlnb.envs.make import make_batch
from rlnb.methods.memory import available_bytes
from rlnb.runs.settings import Settings
from rlnb.views.common.canvas import Html, note
from rlnb.views.common.playing import aside


def memory_needs(settings: Settings) -> Html:
    with aside(), closing(make_batch(settings.replace(workers=0), 1, 0)) as env:
        needs = settings.memory_needs(env.spec)
    if not needs:
        return note("These settings come with no estimate of their memory.")
    parts = " and ".join(f"{need.size / 1e6:,.1f} MB for {need.purpose}" for need in needs)
    return note(
        f"This run takes about {parts}, of this machine's {available_bytes() / 1e6:,.0f} MB."
    )
