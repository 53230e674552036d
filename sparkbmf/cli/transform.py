"""sparkbmf transform MODEL INPUT OUTPUT"""

from sparkbmf.boolean import transform
from sparkbmf.boolean.model import BooleanModel, describe, row_factors_table
from sparkbmf.cli.command import Call, Command
from sparkbmf.cli.factorize import headline
from sparkbmf.cli.job import Job, model_fingerprint, open_job
from sparkbmf.engine.saved import SavedModel
from sparkbmf.io.sources import InputOptions


def run(call: Call) -> None:
    with open_job(call) as job:
        saved = job.load_model()
        if saved.manifest["model"] == "nmf":
            from sparkbmf.cli import nmf

            nmf.transform(job, saved)
        else:
            _transform_boolean(job, saved)


def _transform_boolean(job: Job, saved: SavedModel) -> None:
    model = BooleanModel.from_saved(saved)
    matrix = job.load(model_columns=model.columns)
    matrix.require_known_ones()
    job.begin(matrix.fingerprint, model_fingerprint(saved))
    with job.timed("transform"):
        result = transform(matrix, model.rule, model.options)
    job.write("row_factors", row_factors_table(result))
    manifest = describe(result)
    job.publish(SavedModel(manifest))
    job.say(headline(manifest))


COMMAND = Command(run, ("model", "input", "output"), (InputOptions,))
