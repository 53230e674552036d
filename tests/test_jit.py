import os
import subprocess
import sys

CALLEE = """
from sparkbmf.jit import inner_kernel
value = inner_kernel(lambda: {})
"""
CALLER = """
from sparkbmf.callee import value
from sparkbmf.jit import kernel

@kernel
def call():
    return value()
"""
PROGRAM = """
import sparkbmf
sparkbmf.__path__.append(".")
from sparkbmf.caller import call
print(call())
"""


def test_a_cached_kernel_notices_a_change_in_a_file_that_it_calls(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for value in (1, 22):
        (tmp_path / "callee.py").write_text(CALLEE.format(value))
        printed = subprocess.check_output(
            [sys.executable, "-c", PROGRAM], cwd=tmp_path, env=settings
        )
        assert int(printed) == value
    assert list(tmp_path.glob("cache/*/*.nbi"))
