"""Looking at runs: curves, videos, dreams and comparisons. Looking never changes a run."""

import importlib
from typing import Any

_HOMES = {
    "source": "common.code",
    "diagram": "common.diagrams",
    "settings_table": "common.plots",
    "learning_curve": "common.plots",
    "rates": "common.plots",
    "each_agent": "common.plots",
    "losses": "common.plots",
    "published": "common.literature",
    "ablations": "common.ablations",
    "memory_needs": "common.memory",
    "action_values": "offpolicy.values",
    "overestimation": "offpolicy.values",
    "q_table": "offpolicy.table",
    "video": "common.movies",
    "open_loop": "worldmodel.dreams",
    "prediction_error": "worldmodel.dreams",
    "dreams_through_training": "worldmodel.dreams",
    "dream_video": "worldmodel.dreams",
    "scrub_dream": "worldmodel.steering",
    "steer_dream": "worldmodel.steering",
    "narrowing": "worldmodel.plans",
    "scrub_plans": "worldmodel.plans",
    "members": "worldmodel.behaviours",
    "coverage": "worldmodel.behaviours",
    "diagnostics": "onpolicy.actors",
    "attention": "onpolicy.actors",
    "against_random": "onpolicy.actors",
    "step_through": "onpolicy.stepping",
    "play_sokoban": "onpolicy.games",
    "play_with": "onpolicy.games",
    "past_selves": "onpolicy.boards",
    "play_against": "onpolicy.boards",
    "basins": "onpolicy.populations",
    "population": "onpolicy.populations",
    "phases": "onpolicy.populations",
    "with_partners": "onpolicy.populations",
    "starts_video": "onpolicy.starts",
    "scrub_starts": "onpolicy.starts",
    "beside_blind": "onpolicy.doom",
    "events": "onpolicy.doom",
    "trust": "onpolicy.doom",
    "archive_growth": "onpolicy.elites",
    "elite_map": "onpolicy.elites",
    "watch_elite": "onpolicy.elites",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rlnb.views' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rlnb.views.{_HOMES[name]}"), name)
