"""Times every processor, file format and verb. `python -m benchmarks --help` tells how."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))  # for the servers in `support`
