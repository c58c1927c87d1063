import subprocess
import sys

import pytest

from tests.images import ROOT


@pytest.mark.skipif(sys.platform != "linux", reason="the caps need Linux")
def test_every_number_at_an_extreme_gives_a_result_or_a_refusal_within_the_caps():
    done = subprocess.run(
        [sys.executable, "-m", "tests.contract.huge"], capture_output=True, text=True, cwd=ROOT
    )
    assert done.returncode == 0, done.stderr
    *faults, calls = done.stdout.splitlines()
    assert faults == []
    assert int(calls) > 1000
