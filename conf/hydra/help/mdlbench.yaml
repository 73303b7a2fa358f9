app_name: mdlbench
header: Fit minimum description length networks, and compare them with other mixture models.
footer: ""
template: |
  ${hydra.help.header}

  examples:
    python -m mdlbench dataset=toy model=softn
    python -m mdlbench dataset=iris model=hardn train_size=0.3 'layers=[3,1]' repeats=1000
    python -m mdlbench -m dataset=moons model=softn,gmm train_size=50,100,400
    python -m mdlbench experiment=figure5 dataset=iris
    python -m mdlbench task=inference posterior=eight_schools method=nuts,svi
    python -m mdlbench task=fit dataset=file dataset.path=my.csv model=clustern out=fitted
    python -m mdlbench task=apply dataset=file dataset.path=new.csv model_file=fitted/model.npz
    python -m mdlbench task=impute dataset=file dataset.path=my.csv model_file=fitted/model.npz draws=20
    python -m mdlbench task=sample model_file=fitted/model.npz rows=1000

  keys (a list a,b,c sweeps one):
    train_size=0.3     a share or a count of the rows (default: the dataset's); all judges clusters instead
    folds=5            k-fold splits; stratify=true keeps the classes' shares in any split
    tables=DIR         for experiment=clustering or outliers, a folder of CSV files with their classes in a column "label"
    layers=[9,3,1]     cells in each layer; a flat model takes the first (default: the dataset's)
    repeats=100        splits; max_repeats=null lifts the limits of slow models and datasets
    seed=0             repeat r of a seed is the same split for every model
    measures=[nmi]     more measures; show=nmi puts one in every table and plot
    out=DIR            where results go (default: under results/runs/); a rerun there resumes
    shards=1           jobs to split each setting's repeats across
    retry_failed=true  do failed fits again, which are otherwise stored results
    reference=NAME     the model that others are compared with
    model.KEY=VALUE    any argument of the model, such as model.blur=0.01; --cfg job shows them all
    +model.warp=true   fit any model to warped columns, as AutoN is
    +model.tune.KEY=[A,B]  values to choose from in each repeat, without the test rows
    dataset.KEY=VALUE  for a file: test_path, validation_path, group, columns, label and more; see docs/files.md
    dataset.outcomes=[A,B]  in task=fit, columns to keep out of the fit and compare across its clusters
    method.KEY=VALUE   in task=inference, an argument of the method; posterior.data=FILE and posterior.reference=FILE too
    given={A:1}        in task=sample, values that all rows have
    stream=true        in task=fit, read the table piece by piece (default: for a folder or a large file)
    unseen=missing     in task=apply or impute, treat a category that the model has not seen as missing
    absent=missing     in task=apply or impute, treat a column that the file lacks as missing
    hydra/launcher=    joblib (default for sweeps), basic, submitit_local or submitit_slurm

  flags:
  $FLAGS_HELP
