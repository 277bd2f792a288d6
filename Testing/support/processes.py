"""For running the commands from the checkout."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]
MODULES = ("CardiacAtlasEM", "EpicardialLevelSet")
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(str(ROOT / module) for module in MODULES)}
