"""sparkbmf train INPUT OUTPUT"""

from dataclasses import dataclass
from typing import Literal

from sparkbmf.cli.command import Call, Command
from sparkbmf.cli.job import open_job
from sparkbmf.engine.saved import Manifest
from sparkbmf.errors import InputError
from sparkbmf.io.sources import InputOptions
from sparkbmf.multilabel.classifier import completions
from sparkbmf.multilabel.options import FactorOptions, GlocalOptions, refuse_threshold
from sparkbmf.multilabel.saving import from_saved
from sparkbmf.multilabel.training import train
from sparkbmf.options import Options, option

_GROUPS: tuple[type[FactorOptions | GlocalOptions], ...] = (FactorOptions, GlocalOptions)
_METRICS_SHOWN = ("lrap", "precision_at_1", "precision_at_5", "micro_f1", "macro_f1")


@dataclass(eq=False, repr=False)
class _Choice(Options):
    model: Literal["factors", "glocal"] = option("factors", "The kind of model.")


def run(call: Call) -> None:
    options, inputs = _model_options(call), call.options(InputOptions)
    refuse_threshold(inputs.threshold)
    with open_job(call, options) as job:
        matrix = job.load(extra=[inputs.features_field])
        checkpoint = job.begin(matrix.fingerprint)
        with job.timed("fit"):
            saved = train(matrix, options, checkpoint)
        if isinstance(options, GlocalOptions) and matrix.column_unknown.any():
            job.write("completed", completions(matrix, from_saved(saved)))
        saved.keep_feature_names(job.source.feature_names)
        job.publish(saved)
        job.say(_summary(saved.manifest))


def _model_options(call: Call) -> FactorOptions | GlocalOptions:
    model = call.options(_Choice).model
    options = call.options(next(group for group in _GROUPS if group.model == model))
    for group in _GROUPS:
        for name, *_ in group.declared():
            if name in call.given and name not in options.as_dict():
                raise InputError(
                    f"{name} is an option of the model {group.model}, not of {model}: "
                    f"drop it, or add --model {group.model}"
                )
    return options


def _summary(manifest: Manifest) -> str:
    ours, trivial = manifest["metrics"], manifest["baseline_metrics"]
    rows = f"{ours['rows']:,} {'held-out' if manifest['held_out'] else 'training'} rows"
    return "\n".join(
        [
            f"Model {manifest['model']}: rank {manifest['rank']}, "
            f"{manifest['training']['rounds']} rounds, threshold {manifest['threshold']:.3f}",
            f"{rows:<22}model  most frequent labels",
            *(f"{name:<22}{ours[name]:.3f}  {trivial[name]:.3f}" for name in _METRICS_SHOWN),
        ]
    )


COMMAND = Command(run, ("input", "output"), (_Choice, *_GROUPS, InputOptions))
