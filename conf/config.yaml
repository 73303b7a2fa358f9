defaults:
  - _self_
  - dataset: toy
  - model: softn
  - posterior: null
  - method: null
  - experiment: null
  - override hydra/help: mdlbench
  - override hydra/launcher: joblib

task: bench
train_size: ${oc.select:dataset.train_size,null}  # null is 0.7, or all that folds or a fixed split leave
layers: ${oc.select:dataset.layers,${oc.create:[3,1]}}
repeats: ${oc.select:repeats_by_task.${task},100}
repeats_by_task: {inference: 3}
max_repeats: own  # the model's and the dataset's limits; a number replaces them, and null lifts them
seed: 0
folds: null
stratify: false
measures: []  # besides those that are always taken
show: null  # the measure in the tables and plots, if not test_nll
tables: null  # with train_size=all, a folder of CSV files that have a column "label"
out: null
shards: 1
reference: null
retry_failed: false
model_file: null
stream: auto  # whether task=fit reads its table piece by piece; auto does for a folder or a large file
unseen: error  # or missing: what task=apply makes of a category that the model has not seen
absent: error  # or missing: what it makes of a column that the file lacks
rows: 1000  # that task=sample writes
given: null  # values that all those rows have, as in {region: North}
draws: null  # how many completed copies task=impute writes; null writes one of best guesses

# What an experiment is made of
sweeps: []
studies: []
views: []
parts: []

consistency:
  rows: [200, 400, 800, 1600, 3200, 6400, 12800]
  repeats: 20
recovery:
  factors: null  # all of them
  draws: 2  # tables for each value of a factor
outliers:
  seeds: 3
pooling:
  models: [softn, auton, clustern]
  rows: 300
  tables: 100  # for each problem, and each way for values to go missing
constants:
  names: null  # all of them
  problems: 120
speed:
  cases: null  # all of them
  scale: 1.0  # multiplies the row and fit counts
  peers: [sklearn, gmmx, pomegranate]
  release: 818f5a2  # the git revision that searches and commands are timed beside
  folder: null  # with the binary benchmark's files, for plants

hydra:
  run:
    dir: results/runs/${hydra.runtime.choices.dataset}-${hydra.runtime.choices.model}
  sweep:
    dir: ${hydra.run.dir}
