# What a launcher sees: jobs are planned beforehand, and known here by their number.
defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

job: 0

hydra:
  output_subdir: null
  sweep:
    subdir: ""
