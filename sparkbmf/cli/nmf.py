"""sparkbmf nmf INPUT OUTPUT, and what `transform` and `evaluate` do with its models."""

from dataclasses import dataclass

import pyarrow as pa

from sparkbmf.blocks.layout import NO_FIELD
from sparkbmf.cli.command import Call, Command
from sparkbmf.cli.job import Job, model_fingerprint, open_job
from sparkbmf.engine.base import Engine
from sparkbmf.engine.saved import Manifest, SavedModel
from sparkbmf.errors import InputError
from sparkbmf.io.formats.tables import CLASS_NAMES, RESERVED_NAMES
from sparkbmf.io.loading import load_matrix
from sparkbmf.io.sources import InputOptions, Source, open_input
from sparkbmf.nmf import evaluation
from sparkbmf.nmf.edge_table import edge_fingerprint
from sparkbmf.nmf.fit import fit
from sparkbmf.nmf.model import NmfModel
from sparkbmf.nmf.options import NmfOptions
from sparkbmf.nmf.rows import Dataset
from sparkbmf.options import Options, option


@dataclass(eq=False, repr=False)
class EdgeOptions(Options):
    edges: str | None = option(None, "Your own graph: Parquet with source, target and weight.")


def run(call: Call) -> None:
    options, edge_path = call.options(NmfOptions), call.options(EdgeOptions).edges
    field = call.options(InputOptions).features_field
    with open_job(call, options) as job:
        edges = job.engine.read(edge_path) if edge_path else None
        matrix = job.load(extra=[field], labelled=False)
        checkpoint = job.begin(matrix.fingerprint, edges and edge_fingerprint(edges))
        with job.timed("fit"):
            data = Dataset.read(matrix.blocks, field, options)
            del matrix  # in process, that frees a copy of the input
            result = fit(data, edges, checkpoint)
        job.write("row_factors", result.codes_table())
        saved = result.to_saved()
        saved.keep_feature_names(job.source.feature_names)
        job.publish(saved)
        job.say(_summary(saved.manifest))


def transform(job: Job, saved: SavedModel) -> None:
    model, field = NmfModel.from_saved(saved), job.call.options(InputOptions).features_field
    matrix = job.load(extra=[field], labelled=False)
    saved.check_feature_names(job.source.feature_names)
    job.begin(matrix.fingerprint, model_fingerprint(saved))
    with job.timed("transform"):
        data = Dataset.read(matrix.blocks, field, model.preparation)
        metrics = evaluation.reconstruction(model, data)
    job.write("row_factors", model.codes_table(data))
    job.publish(SavedModel({"rank": len(model.basis), "metrics": metrics}))
    job.say(f"Relative error {metrics['relative_error']:.4f} on {data.n_rows:,} rows")


def evaluate(call: Call, engine: Engine, saved: SavedModel) -> dict[str, float]:
    model, reading = NmfModel.from_saved(saved), call.options(InputOptions)
    field = reading.features_field
    source = open_input(engine, call.paths["input"], reading, [field])
    saved.check_feature_names(source.feature_names)
    classes = _class_field(source, call.given.get("class_field"))
    extra = [field, classes] if classes else [field]
    blocks = load_matrix(source.table, source.layout, extra=extra, labelled=False).blocks
    data = Dataset.read(blocks, field, model.preparation)
    metrics = evaluation.reconstruction(model, data)
    try:
        return metrics | (evaluation.clustering(model, data, blocks, classes) if classes else {})
    except InputError as error:
        raise InputError(f"{error}, or pass --class-field none to score without classes") from None


def _class_field(source: Source, given: str | None) -> str | None:
    if given:
        return None if given == NO_FIELD else given
    names = [field.name for field in source.table.schema if not pa.types.is_nested(field.type)]
    found = [name for wanted in CLASS_NAMES for name in names if name.casefold() == wanted]
    if source.feature_names is not None:  # It was read from text, which keeps no other field.
        found += [name for name in names if name not in RESERVED_NAMES]
    return found[0] if found else None


def _summary(manifest: Manifest) -> str:
    metrics = manifest["metrics"]
    ending = "converged" if metrics["converged"] else "stopped"
    return (
        f"Rank {metrics['rank']}: {ending} after {metrics['passes']} passes at the objective "
        f"{metrics['objective'][-1]:.6g}\n"
        f"Relative error {metrics['relative_error']:.4f}, Hoyer sparsity {metrics['sparsity']:.3f}"
    )


COMMAND = Command(run, ("input", "output"), (NmfOptions, EdgeOptions, InputOptions))
