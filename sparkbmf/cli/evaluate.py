"""sparkbmf evaluate MODEL INPUT"""

import json
from dataclasses import dataclass

from sparkbmf.boolean import transform
from sparkbmf.boolean.model import BooleanModel, describe
from sparkbmf.cli.command import Call, Command
from sparkbmf.cli.job import load_input
from sparkbmf.cli.session import open_engine
from sparkbmf.engine.base import Engine
from sparkbmf.engine.saved import SavedModel
from sparkbmf.io.loading import load_matrix
from sparkbmf.io.results import load_model
from sparkbmf.io.sources import InputOptions, open_input
from sparkbmf.multilabel.classifier import evaluate
from sparkbmf.multilabel.saving import from_saved
from sparkbmf.options import Options, option


@dataclass(eq=False, repr=False)
class EvaluateOptions(Options):
    json: bool = option(False, "Print the metrics as one JSON object.")
    class_field: str | None = option(
        None, "NMF: field of the classes, or none [class, label or target]."
    )


def run(call: Call) -> None:
    as_json = call.options(EvaluateOptions).json
    with open_engine(call) as engine:
        saved = load_model(engine.files(call.paths["model"]), call.paths["model"])
        method = {"boolean": _boolean, "nmf": _nmf}.get(saved.manifest["model"], _classifier)
        metrics = method(call, engine, saved)
    print(json.dumps(metrics) if as_json else "\n".join(map(_line, metrics.items())))


def _classifier(call: Call, engine: Engine, saved: SavedModel) -> dict[str, float]:
    classifier, options = from_saved(saved), call.options(InputOptions)
    options.feature_count = options.feature_count or classifier.scaler.width
    extra = [options.features_field]
    source = open_input(engine, call.paths["input"], options, extra, None)
    saved.check_feature_names(source.feature_names)
    matrix = load_matrix(source.table, source.layout, extra=extra, model_columns=classifier.labels)
    return evaluate(matrix, classifier)


def _boolean(call: Call, engine: Engine, saved: SavedModel) -> dict[str, float]:
    model = BooleanModel.from_saved(saved)
    matrix = load_input(call, engine, model_columns=model.columns)
    figures = describe(transform(matrix, model.rule, model.options))
    return {"error": figures["error"], "ones": figures["ones"], **figures["metrics"]}


def _nmf(call: Call, engine: Engine, saved: SavedModel) -> dict[str, float]:
    from sparkbmf.cli import nmf

    return nmf.evaluate(call, engine, saved)


def _line(metric: tuple[str, float | None]) -> str:
    name, value = metric
    if value is None:
        return f"{name:<20}n/a"
    return f"{name:<20}{value:{',' if isinstance(value, int) else '.4f'}}"


COMMAND = Command(run, ("model", "input"), (EvaluateOptions, InputOptions))
