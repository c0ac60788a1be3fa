"""Checks for the optional parts of an installation."""

import sys
from importlib.util import find_spec

from gluonface.core.errors import MissingDependencyError


def require_training() -> None:
    """Raise MissingDependencyError, saying what to install, unless MXNet and GluonCV are there."""
    missing = [name for name in ("mxnet", "gluoncv") if find_spec(name) is None]
    if missing:
        raise MissingDependencyError(
            f"Training, get_model and the mxnet back end need {' and '.join(missing)}. In a gluonface checkout, run\n"
            '    pip install ".[train]"\n'
            f"under Python 3.10 or 3.11 (this is {sys.version_info.major}.{sys.version_info.minor})."
        )


def require_torch() -> None:
    """Raise MissingDependencyError, saying what to install, unless PyTorch is there."""
    if find_spec("torch") is None:
        raise MissingDependencyError(
            '--backend torch needs PyTorch. In a gluonface checkout, run pip install ".[torch]"'
        )
