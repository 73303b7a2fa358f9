_target_: researcher.Counts
extra: 0.0
