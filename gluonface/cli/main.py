"""The command group. Each command lives in the module of its name and is imported only when it is used."""

import importlib
import logging
from typing import Any

import click

from gluonface.core.errors import InputError, MissingDependencyError

COMMANDS = ("detect", "blur", "evaluate", "benchmark", "compile", "models", "label", "train", "experiment", "cascade")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"gluonface.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of stdout goes away
        except (InputError, MissingDependencyError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="gluonface")
def main() -> None:
    """Find faces and five landmarks in photos and video."""
    logger = logging.getLogger("gluonface")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
