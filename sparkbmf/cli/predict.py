"""sparkbmf predict MODEL INPUT OUTPUT"""

from sparkbmf.cli.command import Call, Command
from sparkbmf.cli.job import model_fingerprint, open_job
from sparkbmf.engine.saved import SavedModel
from sparkbmf.engine.threads import one_thread
from sparkbmf.io.sources import InputOptions
from sparkbmf.multilabel.classifier import predictions
from sparkbmf.multilabel.options import PredictOptions, refuse_threshold
from sparkbmf.multilabel.saving import from_saved


def run(call: Call) -> None:
    options, inputs = call.options(PredictOptions), call.options(InputOptions)
    refuse_threshold(inputs.threshold)
    with open_job(call, options) as job:
        saved = job.load_model()
        classifier = from_saved(saved)
        matrix = job.load(extra=[inputs.features_field], labelled=False)
        saved.check_feature_names(job.source.feature_names)
        job.begin(matrix.fingerprint, model_fingerprint(saved))
        with one_thread():
            job.write("", predictions(matrix, classifier, options))
        job.publish(SavedModel({"input": matrix.summary()}), one_table=True)


COMMAND = Command(run, ("model", "input", "output"), (PredictOptions, InputOptions))
