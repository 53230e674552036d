"""Spark's failures that users can act on, each as one message."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from sparkbmf.engine.base import LostState
from sparkbmf.errors import InputError, JobError

_CAUSES: list[tuple[str, type[Exception], str]] = [
    (r"sparkbmf\.errors\.InputError: (.+)", InputError, "{0}"),
    (r"sparkbmf\.errors\.JobError: (.+)", JobError, "{0}"),
    (
        r"No module named '?([\w.]+)|PACKAGE_NOT_INSTALLED\] (\w+)",
        JobError,
        "the executors' Python lacks the package '{0}': ship an environment with `make env`, or "
        "set PYSPARK_PYTHON to an interpreter that has sparkbmf (see docs/clusters.md)",
    ),
    (
        r"CHECKPOINT_RDD_BLOCK_ID_NOT_FOUND|Checkpoint block \S+ not found",
        LostState,
        "an executor was lost with the state of the last pass",
    ),
    (
        r"OutOfMemoryError",
        JobError,
        "Spark ran out of memory: raise spark.executor.memory (spark.driver.memory on a local "
        "master), or ask for more --blocks",
    ),
    (r"No space left on device|(?:DS|NS)QuotaExceededException", JobError, "the disk is full"),
    (r"PATH_NOT_FOUND\] .*?exist: (.+?)\.(?: SQLSTATE|$)", InputError, "{0} does not exist"),
    (r"TABLE_OR_VIEW_NOT_FOUND\] The table or view (\S+)", InputError, "there is no table {0}"),
    (r"PARQUET_TYPE_ILLEGAL\] (.+?)\.", InputError, "Spark cannot read {reading}: {0}"),
    (
        r"Relative path in absolute URI: \.?(\S+?)(?:\.crc)?\s",
        InputError,
        "Spark cannot open a file with a colon in its name: rename {0}",
    ),
    (
        r"COLUMN_ALREADY_EXISTS\] The column (\S+)",
        InputError,
        "{reading} has two fields named {0}, to Spark, which ignores case: rename one",
    ),
    (r"UNABLE_TO_INFER_SCHEMA", InputError, "{reading} holds no Parquet file"),
    (
        r'CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE\].*?("[^"]+" and "[^"]+")',
        InputError,
        "the parts of {reading} have different types, {0}. Cast them to one type",
    ),
    (
        r"(?:footer for file:?|while reading file) (?:\w*FileStatus\{path=)?([^\s;]+?)[.;]?\s"
        r"(?s:.*)(?:not a Parquet file|ParquetDecodingException|can not read class|EOFException)",
        InputError,
        "{0} is not a whole Parquet file",
    ),
    (
        r'No FileSystem for scheme:? "?(\w+)|Class (org\.apache\.hadoop\.fs\S+) not found',
        InputError,
        "Spark has no file system for {0}: add its Hadoop connector with --packages or --jars",
    ),
]


@contextmanager
def explained(reading: str = "the input") -> Iterator[None]:
    try:
        yield
    except (InputError, JobError):
        raise
    except Exception as error:
        text = str(error)
        for pattern, kind, message in _CAUSES:
            if match := re.search(pattern, text):
                found = [group for group in match.groups() if group]
                raise kind(message.format(*found, reading=reading)) from error
        raise
