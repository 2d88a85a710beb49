"""How a run ended, in words."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any

from rlnb.runs.clock import PARTS
from rlnb.runs.folder import SOLVED, RunFolder
from rlnb.runs.progress import duration, number

_COLOURS = {"finished": "#2e7d32", "failed": "#c62828"}
_AMBER = "#ef6c00"


def _sentences(summary: Mapping[str, Any]) -> tuple[str, str]:
    status, score, reason = summary["status"], summary["eval"], summary["stop_reason"]
    done = f"{summary['env_steps']:,} steps and {duration(summary['seconds'])} of training"
    story = {
        "interrupted": f"Interrupted after {done}: {reason}.",
        "failed": f"Failed {str(reason).rstrip('.')}. The checkpoint holds {done}.",
    }.get(status, f"{'Solved' if reason == SOLVED else status.capitalize()} after {done}.")
    if not score:
        return "No final score", story
    if length := summary.get("episode_length"):
        story += f" Its episodes last {number(length).removesuffix('.0')} steps on average."
    return score_text(score), f"{story} A random policy scores {number(summary['random_return'])}."


def measures_of(score: Mapping[str, float]) -> dict[str, float]:
    """What an `eval` holds beside the return: the task's own measures."""
    return {k: v for k, v in score.items() if k not in ("return_mean", "return_std", "episodes")}


def score_text(score: Mapping[str, float]) -> str:
    mean, spread = score["return_mean"], score["return_std"]
    parts = [f"Return {number(mean)} ± {number(spread)} over {score['episodes']} episodes"]
    for name, value in score.items():
        if name.endswith("_rate") and "/" not in name:
            parts.append(f"{name.replace('_', ' ')} {value:.1%}")
        elif name.startswith("return/"):
            parts.append(f"{name.removeprefix('return/')} {number(value)}")
    return ", ".join(parts)


def outcome_text(folder: Path, summary: Mapping[str, Any]) -> str:
    headline, story = _sentences(summary)
    story = " ".join([story, *summary.get("advice", [])])
    story += f" Read as {summary['read_as']}." if "read_as" in summary else ""
    return f"{headline}. {story} Folder: {folder}"


def outcome_html(folder: RunFolder, summary: Mapping[str, Any], config: Mapping[str, Any]) -> str:
    what = (
        f"{summary['method']} on {config['env']}, preset {config['preset']}, seed {config['seed']}"
    )
    what, headline, story = map(escape, (what, *_sentences(summary)))
    if (planned := folder.planned_steps()) not in (None, config["steps"]):
        story += f" It kept a schedule for {planned:,} steps, so its settings make another run."
    story += "".join(f"<br><b>{escape(line)}</b>" for line in summary.get("advice", []))
    if "read_as" in summary:
        story += f"<br><small>Read as {escape(summary['read_as'])}.</small>"
    story += f"<br><small>Folder: <code>{escape(str(folder.path))}</code></small>"
    colour = _AMBER if summary.get("advice") else _COLOURS.get(summary["status"], _AMBER)
    style = f"border-left:6px solid {colour};padding:.5em 1em"
    return (
        f'<div class="outcome" style="{style};background:#8881">{what}<br>'
        f'<b style="font-size:1.4em">{headline}</b><br>{story}{_time_html(summary["time"])}</div>'
    )


def _time_html(spent: Mapping[str, float]) -> str:
    total = sum(spent.values())
    shares = {part: spent[part] / total for part in PARTS if spent.get(part)}
    words = ", ".join(f"{part} {share:.0%}" for part, share in shares.items())
    return f"<br><small>Where the time went: {words}.</small>" if shares else ""
