"""The entry point: finds the command, and turns its failures into exit statuses."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from sparkbmf import __version__
from sparkbmf.errors import InputError, JobError

# Each is a module here that defines COMMAND. Only the one that runs is imported.
COMMANDS = {
    "factorize": "Find Boolean patterns, and the rows that use them.",
    "transform": "Give new rows their factors under a saved model.",
    "train": "Learn to predict labels from features.",
    "predict": "Predict labels with a trained model.",
    "evaluate": "Score a saved model on labelled rows.",
    "nmf": "Factorize non-negative real-valued rows.",
    "convert": "Write a CSV, ARFF, LIBSVM or other file as Parquet.",
    "report": "Write a model's report.html.",
    "generate": "Write a matrix with planted patterns.",
}


def main(words: Sequence[str] | None = None) -> NoReturn:
    sys.exit(run(sys.argv[1:] if words is None else words))


def run(words: Sequence[str]) -> int:
    """Run a command line and return its exit status."""
    try:
        _dispatch(words)
    except InputError as error:
        return _fail(error, 2)
    except (JobError, OSError) as error:
        return _fail(error, 1)
    except KeyboardInterrupt:
        return _fail("interrupted; the same command goes on from the last saved state", 1)
    return 0


def _dispatch(words: Sequence[str]) -> None:
    name = words[0] if words else "--help"
    if name in ("-h", "--help"):
        lines = "\n".join(f"  {name:<11}{summary}" for name, summary in COMMANDS.items())
        print(
            f"usage: sparkbmf COMMAND ...\n\n{lines}\n\nsparkbmf COMMAND --help lists its options."
        )
    elif name == "--version":
        print(f"sparkbmf {__version__}")
    elif name not in COMMANDS:
        raise InputError(f"there is no command {name!r}; the commands are {', '.join(COMMANDS)}")
    else:
        import_module(f"sparkbmf.cli.{name}").COMMAND.execute(name, COMMANDS[name], words[1:])


def _fail(cause: object, status: int) -> int:
    print(f"sparkbmf: error: {cause}", file=sys.stderr)
    return status
