"""Finding a ViZDoom scenario, and starting and stopping the engine so that it leaves no trace."""

import hashlib
import os
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

import vizdoom

from rlnb.runs.children import deaf_to_stops
from rlnb.runs.errors import BadInput, describe, nearest
from rlnb.runs.files import read_text, write_atomically
from rlnb.runs.scenario import CONFIG, NAME, PREFIX, is_copy, original_name

SCENARIOS = Path(vizdoom.scenarios_path)
_WADS = ("scenario", "game")
_BOUGHT = ("doom", "doom2", "oblige")  # their maps do not come with the wheel


def names() -> list[str]:
    return [PREFIX + p.stem for p in sorted(SCENARIOS.glob("*.cfg")) if p.stem not in _BOUGHT]


def config_file(name: str) -> Path:
    given = name.removeprefix(PREFIX)
    if given.lower().endswith(".cfg"):
        return Path(given).expanduser().absolute()
    if given in _BOUGHT:
        raise BadInput(f"The maps of {name} are not in ViZDoom. Name a .cfg that points to yours.")
    if name not in names():
        raise BadInput(f"Unknown scenario {name!r}. {nearest(name, names())} Or name a .cfg file.")
    return SCENARIOS / f"{given}.cfg"


def configured(name: str) -> Any:
    """A game that has read the scenario, and has not started."""
    path, game = config_file(name), vizdoom.DoomGame()
    text = "\n".join(read_text(path).replace("\xa0", " ").splitlines()) + "\n"
    with chdir(path.parent), _printed() as said:
        try:
            understood = game.set_config(text)
        except Exception as error:
            understood, said = False, [describe(error)]
        for kind in _WADS:  # they are relative to the file, and the engine will move
            wad = getattr(game, f"get_doom_{kind}_path")().replace("\\", os.sep)
            if is_copy(path):
                wad = str(next(Path().glob(f"{kind}/*"), wad))
            if wad and (kind == "scenario" or os.path.exists(wad)):
                getattr(game, f"set_doom_{kind}_path")(os.path.abspath(wad))
    if not understood:
        raise BadInput(f"ViZDoom cannot read {path}: {' '.join(said)[:300]} Correct that line.")
    _check_map(game, path)
    return game


def _lumps(wad: Path, config: Path) -> set[str] | None:
    """The names in a WAD file's directory, or None for a zipped one."""
    if not wad.is_file():
        raise BadInput(f"{config} needs {wad}, which is missing. Correct its path there.")
    with wad.open("rb") as file, suppress(struct.error, OSError, ValueError):
        kind, count, start = struct.unpack("<4sII", file.read(12))
        if kind.startswith(b"PK"):
            return None
        if kind in (b"PWAD", b"IWAD") and start + 16 * count <= wad.stat().st_size:
            file.seek(start)
            entries = struct.iter_unpack("<8x8s", file.read(16 * count))
            return {name.rstrip(b"\0").decode("latin-1").upper() for (name,) in entries}
    raise BadInput(f"{wad} is not a whole WAD file. Restore it, or correct its path in {config}.")


def _check_map(game: Any, config: Path) -> None:
    """Asked for a map that is not there, the engine would wait for ever."""
    base = Path(game.get_doom_game_path() or "freedoom2.wad")
    if not base.is_file() and (SCENARIOS.parent / base.name).is_file():
        base = SCENARIOS.parent / base.name
    game.set_doom_game_path(str(base))
    wads = [base, *map(Path, filter(None, [game.get_doom_scenario_path()]))]
    found, wanted = [_lumps(wad, config) for wad in wads], game.get_doom_map().upper()
    if any(lumps is None or wanted in lumps for lumps in found):
        return
    if wanted != "MAP01" or "E1M1" not in (found[0] or ()):
        raise BadInput(f"{wads[-1]} has no map {wanted}. Correct doom_map in {config}.")
    game.set_doom_map("e1m1")  # the first Doom names its maps otherwise


def fingerprint(name: str) -> str | None:
    """A short hash of a user's own scenario, so that editing it makes a new run."""
    if name in names():
        return None
    wad, words = configured(name).get_doom_scenario_path(), read_text(config_file(name)).split()
    content = " ".join(words).encode() + (Path(wad).read_bytes() if wad else b"")
    return hashlib.sha256(content).hexdigest()[:12]


def keep_copy(name: str, run: Path) -> None:
    """Copy a user's own scenario into a run's folder, with each WAD that is not ViZDoom's."""
    config = run / CONFIG
    if name in names() or is_copy(config):
        return
    game = configured(name)
    for kind in _WADS:
        wad = Path(getattr(game, f"get_doom_{kind}_path")())
        if wad.is_file() and wad.parent != SCENARIOS.parent:
            (config.parent / kind).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(wad, config.parent / kind / wad.name)  # the engine knows a game by name
    config.parent.mkdir(exist_ok=True)
    shutil.copyfile(config_file(name), config)
    write_atomically(config.with_name(NAME), original_name(name))  # last: now it counts


@contextmanager
def _printed() -> Iterator[list[str]]:
    """Collects what C++ code, or a process started meanwhile, prints."""
    said: list[str] = []
    before = [os.dup(stream) for stream in (1, 2)]
    with tempfile.TemporaryFile() as file:
        try:
            for stream in (1, 2):
                os.dup2(file.fileno(), stream)
            yield said
        finally:
            for stream, copy in enumerate(before, 1):
                os.dup2(copy, stream)
                os.close(copy)
            file.seek(0)
            said += file.read().decode(errors="replace").split()


class Engine:
    """A running game. One janitor watches over all engines of a process, while there are any."""

    _janitor: ClassVar[Any] = None
    _open: ClassVar[set[str]] = set()

    def __init__(self, game: Any):
        self.game, self.folder = game, tempfile.mkdtemp(prefix="rlnb-doom-")
        game.set_doom_config_path(os.path.join(self.folder, "engine.ini"))
        shutil.copy(SCENARIOS.parent / "bots.cfg", self.folder)
        if not self._open:
            script = str(Path(__file__).with_name("janitor.py"))
            with deaf_to_stops():
                Engine._janitor = subprocess.Popen(
                    [sys.executable, "-P", script], 0, stdin=subprocess.PIPE, start_new_session=True
                )
        self._open.add(self.folder)
        self._tell(b"+")
        try:
            with chdir(self.folder), deaf_to_stops(), _printed():
                game.init()
        except BaseException:
            self.close()
            raise

    def _tell(self, sign: bytes) -> None:
        with suppress(OSError):
            self._janitor.stdin.write(sign + os.fsencode(self.folder) + b"\n")

    def close(self) -> None:
        if self.folder in self._open:
            self._open.remove(self.folder)
            self.game.close()
            shutil.rmtree(self.folder, ignore_errors=True)
            self._tell(b"-")
            if not self._open:
                self._janitor.communicate()
