"""Reading, from inside a kernel, which parameters its notebook declared and was given."""

import ast
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rlnb.runs.errors import BadInput
from rlnb.runs.settings import convert
from rlnb.runs.synonyms import unknown_setting


def assignments(source: str) -> dict[str, ast.expr]:
    with suppress(SyntaxError):
        statements = (
            s for s in ast.parse(source).body if isinstance(s, ast.Assign | ast.AnnAssign)
        )
        return {
            target.id: statement.value
            for statement in statements
            for target in (
                statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            )
            if isinstance(target, ast.Name) and statement.value
        }
    return {}


def injected_names(
    history: list[str], names: Collection[str]
) -> tuple[set[str], dict[str, ast.expr]]:
    """The names that papermill's cell assigned, and the parameters cell that came before it."""
    for at in reversed(range(1, len(history))):
        declared = assignments(history[at - 1])
        # A reader's own parameters cell may begin with the same comment.
        if history[at].startswith("# Parameters\n") and (at == 1 or declared.keys() & set(names)):
            return set(assignments(history[at])), declared
    return set(), {}


def _own_value(name: str, value: Any, declared: ast.expr) -> Any:
    """A parameter that is the notebook's and not the method's takes the type of its default."""
    if str(value) in ("None", "null"):
        return None
    try:
        kind = type(ast.literal_eval(declared))
    except ValueError:
        return value
    try:
        return (
            value
            if kind is type(None)
            else TypeAdapter(kind).validate_python(convert(value, kind, name))
        )
    except ValidationError as error:
        raise BadInput(f"{name} = {value!r} is not valid. {error.errors()[0]['msg']}.") from None


def sort_out(
    given: Mapping[str, Any], declared: Mapping[str, ast.expr], names: Collection[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """`given` as the method's settings and the notebook's own parameters."""
    for name in given.keys() - declared.keys() - set(names):
        raise BadInput(unknown_setting(name, [*names, *declared]))
    own = {k: _own_value(k, v, declared[k]) for k, v in given.items() if k not in names}
    return {k: v for k, v in given.items() if k in names}, own
