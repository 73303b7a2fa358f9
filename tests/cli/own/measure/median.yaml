_target_: researcher.median_score
higher_is_better: true
