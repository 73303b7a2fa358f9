_target_: researcher.median_score
batched: true
