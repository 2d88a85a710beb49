"""A process that trains one member, tells its parent how far it is, and stops when told to."""

import os
import pickle
import sys
import threading
from contextlib import suppress

from rlnb.runs.children import become_child, take_input
from rlnb.runs.errors import BadInput, RunFailed
from rlnb.runs.fingerprint import Fingerprint
from rlnb.training.members import OTHER_CODE
from rlnb.training.opening import train_member
from rlnb.training.probe import Code


def _serve() -> None:
    become_child()
    news = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # an environment's own prints must not land among the news
    (member, parts), orphaned = pickle.load(sys.stdin.buffer), threading.Event()
    parent = take_input()

    def wait_for_parent() -> None:
        os.read(parent, 1)
        orphaned.set()

    def tell(what: object) -> None:
        with suppress(OSError):
            news.write(f"{' '.join(str(what).split())}\n".encode())

    threading.Thread(target=wait_for_parent, daemon=True).start()
    if other := Fingerprint(parts).edits(Fingerprint(Code(*member).parts())):
        tell(other[0])
        sys.exit(OTHER_CODE)
    try:
        train_member(member, orphaned.is_set, tell)
    except (BadInput, RunFailed) as error:
        tell(error)
        sys.exit(1)


if __name__ == "__main__":
    _serve()
