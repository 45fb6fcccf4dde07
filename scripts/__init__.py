"""Development tools, run from the checkout as `python -m scripts.NAME`."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "fixtures"
LOCAL = ROOT / ".local"


class SetupError(Exception):
    """A program could not be installed or started. The message says what to do."""
