"""A command's flags and config keys, made from its option groups."""

import argparse
import difflib
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from sparkbmf.errors import InputError
from sparkbmf.options import Option, Options, between, option
from sparkbmf.progress import reporting

Group = TypeVar("Group", bound=Options)


@dataclass(eq=False, repr=False)
class RunOptions(Options):
    """How a job runs. None of these changes its result."""

    master: str | None = option(None, "Run on Spark, at this master URL.")
    blocks: int | None = option(None, "Number of row blocks [from the size].", between(1, 100_000))
    overwrite: bool = option(False, "Replace a different result at OUTPUT.")
    quiet: bool = option(False, "Log only warnings and errors.")


@dataclass
class Call:
    """A command line, parsed and merged over its config file."""

    command: str
    paths: dict[str, str]
    given: dict[str, Any]
    spark_conf: dict[str, str] = field(default_factory=dict)

    def options(self, group: type[Group]) -> Group:
        return group(**group.among(self.given)).checked()


@dataclass(frozen=True)
class Command:
    run: Callable[[Call], None]
    paths: Sequence[str]  # the positional arguments, such as "input" and "output"
    groups: Sequence[type[Options]] = ()

    def execute(self, name: str, summary: str, words: Sequence[str]) -> None:
        groups: list[type[Options]] = [*self.groups, RunOptions]
        declared = {o.name: o for group in groups for o in group.declared()}
        flags = vars(self._parser(name, summary, declared).parse_intermixed_args(words))
        config = flags.pop("config", None)
        given = _read_config(config, [*self.paths, *declared]) if config else {}
        spark_conf = _flatten("spark", given.pop("spark", {}))
        given |= {key: value for key, value in flags.items() if value is not None}
        for path in self.paths:
            if not isinstance(given.get(path), str) or not given[path]:
                raise InputError(f"{path.upper()} is missing: see sparkbmf {name} --help")
        call = Call(name, {path: given.pop(path) for path in self.paths}, given, spark_conf)
        with reporting(call.options(RunOptions).quiet):
            self.run(call)

    def _parser(self, name: str, summary: str, declared: dict[str, Option]) -> "_Parser":
        usage = f"sparkbmf {name} {' '.join(map(str.upper, self.paths))} [options]"
        parser = _Parser(f"sparkbmf {name}", usage, summary, allow_abbrev=False)
        for path in self.paths:
            parser.add_argument(path, nargs="?", help=argparse.SUPPRESS)
        for entry in declared.values():
            flag, help = "--" + entry.name.replace("_", "-"), entry.help.replace("%", "%%")
            if entry.types == (bool,):
                parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=help)
                continue
            forms = [*(_PLACEHOLDERS[kind] for kind in entry.types), *filter(None, entry.choices)]
            help += "" if entry.default is None else f" [{entry.default}]"
            parser.add_argument(flag, type=entry.parse, metavar="|".join(forms), help=help)
        parser.add_argument("--config", metavar="FILE", help="TOML file of options; flags win.")
        return parser


_PLACEHOLDERS = {int: "N", float: "X", str: "TEXT"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}: see {self.prog} --help")


def _read_config(path: str, keys: list[str]) -> dict[str, Any]:
    try:
        written = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the config {path}: {error}") from error
    config: dict[str, Any] = {}
    for key, value in written.items():
        name = key.replace("-", "_")
        if name not in (*keys, "spark"):
            close = difflib.get_close_matches(name.lower(), keys, 1)
            hint = f"did you mean '{close[0]}'?" if close else f"the keys are {', '.join(keys)}"
            raise InputError(f"{path} has the unknown key '{key}': {hint}")
        if name in config:
            raise InputError(f"{path} sets '{name}' twice")
        config[name] = value
    misplaced = [key for key in _flatten("", config.get("spark", {})) if key[1:] in keys]
    if misplaced:
        raise InputError(f"{path} has '{misplaced[0][1:]}' under [spark]: move it above that line")
    return config


def _flatten(prefix: str, value: Any) -> dict[str, str]:
    """TOML reads `sql.shuffle.partitions = 8` as nested tables; Spark wants the dotted name."""
    if not isinstance(value, dict):
        return {prefix: str(value).lower() if isinstance(value, bool) else str(value)}
    return {k: v for key in value for k, v in _flatten(f"{prefix}.{key}", value[key]).items()}
