"""Looking at runs: curves, videos, dreams and comparisons. Looking never changes a run."""

import importlib
from typing import Any

_HOMES = {
    "settings_table": "plots",
    "learning_curve": "plots",
    "rates": "plots",
    "losses": "plots",
    "published": "literature",
    "video": "movies",
    "open_loop": "dreams",
    "prediction_error": "dreams",
    "dream_video": "dreams",
    "scrub_dream": "steering",
    "steer_dream": "steering",
    "narrowing": "behaviours",
    "members": "behaviours",
    "coverage": "behaviours",
    "diagnostics": "actors",
    "attention": "actors",
    "against_random": "actors",
    "step_through": "stepping",
    "play_sokoban": "games",
    "play_with": "games",
    "basins": "populations",
    "population": "populations",
    "phases": "populations",
    "with_partners": "populations",
    "starts_video": "starts",
    "scrub_starts": "starts",
    "beside_blind": "doom",
    "events": "doom",
    "trust": "doom",
    "archive_growth": "elites",
    "elite_map": "elites",
    "watch_elite": "elites",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rlnb.views' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rlnb.views.{_HOMES[name]}"), name)
