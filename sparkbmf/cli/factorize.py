"""sparkbmf factorize INPUT OUTPUT"""

from dataclasses import dataclass

from sparkbmf.blocks.ids import plain
from sparkbmf.boolean import BooleanOptions, factorize
from sparkbmf.boolean.changes import changes
from sparkbmf.boolean.model import BooleanModel, row_factors_table, to_saved
from sparkbmf.cli.command import Call, Command
from sparkbmf.cli.job import Job, model_fingerprint, open_job
from sparkbmf.engine.saved import Manifest, SavedModel
from sparkbmf.errors import JobError
from sparkbmf.io.sources import InputOptions
from sparkbmf.options import at_least, option

_PATTERNS_SHOWN, _COLUMNS_SHOWN = 10, 8


@dataclass(eq=False, repr=False)
class FactorizeOptions(BooleanOptions):
    init: str | None = option(None, "Start from this model's patterns, and keep their numbers.")
    max_relative_error: float | None = option(
        None, "Fail, and publish nothing, if error / ones is above this.", at_least(0)
    )


def run(call: Call) -> None:
    options = call.options(FactorizeOptions)
    with open_job(call, options) as job:
        earlier = job.load_model(options.init) if options.init else None
        earlier_model = BooleanModel.from_saved(earlier) if earlier else None
        matrix = job.load()
        checkpoint = job.begin(matrix.fingerprint, _start_fingerprint(job, options.init, earlier))
        with job.timed("fit"):
            start = earlier_model.patterns_under(matrix.columns) if earlier_model else None
            result = factorize(matrix, options, checkpoint, start)
            saved = to_saved(result)
        _check_quality(saved.manifest, options.max_relative_error)
        saved.manifest["options"] = options.as_dict()
        if earlier:
            saved.manifest["changes"] = changes(
                earlier.tables["patterns"], saved.tables["patterns"]
            )
        job.write("row_factors", row_factors_table(result))
        job.publish(saved)
        job.say(_summary(saved))


def _start_fingerprint(job: Job, path: str | None, earlier: SavedModel | None) -> str:
    # A job that starts from its own output replaces that start, and a retry is still the same job.
    if not path or not earlier or job.engine.files(path).resolve(path) == job.staging.output:
        return ""
    return model_fingerprint(earlier)


def _check_quality(manifest: Manifest, limit: float | None) -> None:
    relative_error = manifest["metrics"]["relative_error"]
    if limit is not None and manifest["ones"] == 0:
        raise JobError("the input has no ones, so its fit cannot be judged: nothing was published")
    if limit is not None and relative_error > limit:
        raise JobError(
            f"the relative error is {relative_error:.4f}, above the limit of {limit}: "
            "nothing was published"
        )


def headline(manifest: Manifest) -> str:
    metrics = manifest["metrics"]
    return (
        f"Error {manifest['error']:,} on {manifest['ones']:,} ones "
        f"({metrics['relative_error']:.1%}), "
        f"precision {metrics['precision']:.3f}, recall {metrics['recall']:.3f}"
    )


def _summary(saved: SavedModel) -> str:
    manifest = saved.manifest
    lines = [
        f"Rank {manifest['rank']}: {manifest['stopped']}",
        headline(manifest),
        f"The most frequent columns alone: error {manifest['metrics']['top_columns_error']:,}",
    ]
    if found := manifest.get("changes"):
        moved = {**found, "changed": [entry["factor"] for entry in found["changed"]]}
        listed = [f"{kind} {moved[kind]}" for kind in ("changed", "new", "gone") if moved[kind]]
        lines.append("; ".join([f"Patterns: {len(found['unchanged'])} unchanged", *listed]))
    for factor, cols in enumerate(saved.tables["patterns"]["cols"][:_PATTERNS_SHOWN]):
        shown = [
            str(name) if str(name).isprintable() else repr(name)
            for name in plain(cols.values[:_COLUMNS_SHOWN])
        ]
        more = f" and {len(cols) - len(shown):,} more" if len(cols) > len(shown) else ""
        lines.append(
            f"{factor:>3} {manifest['factors'][factor]['rows']:>10,} rows  {', '.join(shown)}{more}"
        )
    if manifest["rank"] > _PATTERNS_SHOWN:
        lines.append(f"    and {manifest['rank'] - _PATTERNS_SHOWN:,} more in patterns/")
    return "\n".join(lines)


COMMAND = Command(run, ("input", "output"), (FactorizeOptions, InputOptions))
