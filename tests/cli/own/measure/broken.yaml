_target_: researcher.broken
