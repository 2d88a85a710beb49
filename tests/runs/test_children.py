from pathlib import Path
from subprocess import PIPE

from rlnb.runs.children import start_child

CHILD = """
import os
from rlnb.runs.children import take_input
parent = take_input()
print(os.read(0, 9), os.read(parent, 9))
"""


def test_a_child_hears_its_parent_apart_from_standard_input():
    Path("child.py").write_text(CHILD)
    said, _ = start_child("child", stdout=PIPE).communicate(b"stop")
    assert said.split() == [b"b''", b"b'stop'"]
