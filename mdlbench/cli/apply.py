"""Score new rows with a saved model, matching columns by name."""

from mdlbench.cli.columns import print_uses
from mdlbench.cli.command import Command
from mdlbench.cli.rows import describe_rows
from mdlbench.datasets.own import carried_columns, read_file
from mdlbench.datasets.source import target_config
from mdlbench.errors import InputError
from mdlbench.estimators.loading import load
from mdlbench.report.spreadsheets import write_csv


def run(command: Command) -> int:
    config = command.single()
    if config["model_file"] is None or "path" not in config["dataset"]:
        raise InputError(
            "task=apply needs a model and rows: model_file=DIR/model.npz dataset=file dataset.path=new.csv"
        )
    model, out = load(str(config["model_file"])), command.out(f"apply-{config['dataset_name']}")
    named = hasattr(model, "feature_names_in_")
    names = {key: str(key) if named else f"x{key}" for key in model.families_}
    levels = {names[key]: table.columns for key, table in model.probabilities_.items()}
    text = [name for name, values in levels.items() if values.inferred_type in ("string", "boolean")]
    options = {key: value for key, value in target_config(config["dataset"]).items() if key != "_target_"}
    options |= {"columns": list(names.values()), "categorical": text}
    table = read_file(**options, numeric=[name for name in names.values() if name not in text])
    frame = table.frame
    for name in text:
        if levels[name].inferred_type == "boolean":
            frame[name] = frame[name].replace({"true": True, "false": False})
    left_out = dict.fromkeys(table.left_out, "not in the model")
    print_uses({names[key]: kind for key, kind in model.families_.items()}, left_out)
    rows = describe_rows(model, frame if named else frame.set_axis(list(names), axis=1), carried_columns(table))
    write_csv(rows, out / "rows.csv")
    print(f"Scored {len(rows):,} rows: mean log-density {rows['log_density'].mean():.4f}.\nWrote {out / 'rows.csv'}")
    return 0
