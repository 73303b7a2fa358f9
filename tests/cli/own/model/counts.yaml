_target_: researcher.Counts
