"""`lineal evaluate`."""

from dataclasses import replace

from lineal.cli import options, terminal
from lineal.cli.inputs import DataOptions, open_model
from lineal.cli.outputs import check_output


def evaluate(
    model_file: options.ModelFile,
    data: options.Data,
    reading: DataOptions,
    report: options.Report = None,
    json: options.Json = False,
    device: options.Device = "cpu",
    no_cache: options.NoCache = False,
) -> None:
    """Measure a model on labelled images, or on their test split."""
    if report:
        check_output(report, ".html", [model_file, data])
    from lineal.cli import summary
    from lineal.training.results import score_dataset

    model = open_model(model_file, [data], device)
    reading = replace(reading, multi_label=reading.multi_label or model.multi_label)
    scored = score_dataset(model, reading.open(data), not no_cache)
    with terminal.reader_may_leave():
        summary.show_evaluation(scored.evaluation(model.classes), json)
    if report:
        from lineal.report.page import write_report

        write_report(model, report, scored)
        summary.show_report(report, json)
