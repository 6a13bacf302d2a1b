import subprocess
import sys

SCRIPT = """
import sys
from lineal.cli import startup

startup.import_sklearn()
assert "scipy.stats" not in sys.modules and "pandas" not in sys.modules

stand_in = sys.modules["colorsys"] = startup._StandIn("colorsys")
from colorsys import rgb_to_hsv
assert rgb_to_hsv(1, 0, 0) == (0, 1, 1) and sys.modules["colorsys"] is not stand_in

from sklearn.metrics import roc_auc_score
from sklearn.utils.fixes import scipy
assert roc_auc_score([0, 1], [0.1, 0.9]) == 1 and scipy.stats.mode([1, 2, 2]).mode == 2
"""


def test_what_was_put_off_still_works_when_it_is_needed():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
