"""A copy of the plugin outlives its release, and runs whichever package is installed."""

import subprocess
import sys

from mempalace import __version__

# All that the released `plugin/hooks/start.py` takes from the package.
RELEASED_START = """
import sys
import mempalace.core.platform
from mempalace.__main__ import main
sys.exit(main())
"""


def test_the_imports_of_a_released_plugin_still_work():
    output = subprocess.check_output([sys.executable, "-c", RELEASED_START, "--version"], text=True)
    assert output.strip() == f"mempalace {__version__}"
