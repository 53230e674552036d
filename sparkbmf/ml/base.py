"""What the pyspark.ml estimators share: Params made from option groups, and persistence."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self, TypeVar

import pyarrow as pa
from pyspark.ml import Estimator, Model
from pyspark.ml.param import Param, Params
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
    MLWritable,
    MLWriter,
)
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from sparkbmf.engine import spark_frames
from sparkbmf.engine.saved import SavedModel
from sparkbmf.engine.spark import SparkEngine
from sparkbmf.errors import InputError
from sparkbmf.io.results import load_model
from sparkbmf.io.staging import save_model
from sparkbmf.options import Option, Options

Group = TypeVar("Group", bound=Options)


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


class OptionParams(Params):
    """Has a Param, a getter and a setter for each option in `groups`: `row_field` is `rowField`."""

    groups: ClassVar[Sequence[type[Options]]] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for option in cls._declared():
            _add_param(cls, option)
        keyword = inspect.Parameter.KEYWORD_ONLY
        cls.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [inspect.Parameter(_camel(o.name), keyword, default=o.default) for o in cls._declared()]
        )

    def __init__(self, **values: Any) -> None:
        super().__init__()
        self._setDefault(**{_camel(option.name): option.default for option in self._declared()})
        self.setParams(**values)

    def setParams(self, **values: Any) -> Self:
        for name in values:
            if name not in (known := [param.name for param in self.params]):
                raise InputError(f"there is no Param '{name}'; the Params are {', '.join(known)}")
        return self._set(**values)

    def options(self, group: type[Group]) -> Group:
        values = {o.name: self.getOrDefault(_camel(o.name)) for o in group.declared()}
        return group(**values).checked()

    @classmethod
    def _declared(cls) -> list[Option]:
        return list({o.name: o for group in cls.groups for o in group.declared()}.values())


def _add_param(cls: type, option: Option) -> None:
    name = _camel(option.name)
    suffix = name[0].upper() + name[1:]
    setattr(cls, name, Param(Params._dummy(), name, option.help, option.clean))
    setattr(cls, f"get{suffix}", lambda self: self.getOrDefault(name))
    setattr(cls, f"set{suffix}", lambda self, value: self._set(**{name: value}))


class SparkModel(OptionParams, Model, DefaultParamsReadable, MLWritable):
    """A fitted model. On disk it is Spark's metadata beside `model/`, which the commands read."""

    saved: SavedModel

    def write(self) -> MLWriter:
        return _ModelWriter(self)

    @classmethod
    def read(cls) -> DefaultParamsReader:
        return _ModelReader(cls)

    @classmethod
    def from_saved(cls, saved: SavedModel) -> Self:
        model = cls()
        model.saved = saved
        return model

    @classmethod
    def from_result(cls, path: str) -> Self:
        """The model in a folder that a command or `save` wrote."""
        engine = SparkEngine(DefaultParamsReader(cls).sparkSession)
        files = engine.files(path)
        saved = load_model(
            files, f"{path}/model" if files.exists(files.resolve(f"{path}/model")) else path
        )
        known = {option.name for option in cls._declared()}
        options = {_camel(k): v for k, v in saved.manifest["options"].items() if k in known}
        return cls.from_saved(saved).setParams(**options)


class SparkEstimator(OptionParams, Estimator, DefaultParamsReadable, DefaultParamsWritable):
    model_class: ClassVar[type[SparkModel]]

    @abstractmethod
    def _fit_saved(self, engine: SparkEngine, dataset: DataFrame) -> SavedModel: ...

    def _fit(self, dataset: DataFrame) -> Any:
        with SparkEngine(dataset.sparkSession) as engine:
            saved = self._fit_saved(engine, dataset)
        return self._copyValues(self.model_class.from_saved(saved)._resetUid(self.uid))


def with_fields(
    dataset: DataFrame, fn: Callable[[pa.Table, Any], pa.Table], shared: Any, added: pa.Schema
) -> DataFrame:
    """`dataset` with the fields that `fn(chunk, shared)` gives for each line: lazy, no shuffle."""
    if taken := [name for name in added.names if name in dataset.columns]:
        raise InputError(f"the DataFrame already has a field '{taken[0]}': rename or drop it")
    added = spark_frames.signed(added)

    def run(batches: Any) -> Any:
        for batch in batches:
            if batch.num_rows:
                chunk = pa.Table.from_batches([batch])
                for field, values in zip(added, fn(chunk, shared).cast(added).columns, strict=True):
                    chunk = chunk.append_column(field, values)
                yield from chunk.to_batches()

    schema = StructType([*dataset.schema, *from_arrow_schema(added)])
    return spark_frames.map_batches(dataset, run, schema)


class _ModelWriter(DefaultParamsWriter):
    instance: SparkModel

    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        save_model(SparkEngine(self.sparkSession).files(path), f"{path}/model", self.instance.saved)


class _ModelReader(DefaultParamsReader):
    def load(self, path: str) -> SparkModel:
        model: Any = super().load(path)
        model.saved = load_model(SparkEngine(self.sparkSession).files(path), f"{path}/model")
        return model
