_target_: researcher.counts
