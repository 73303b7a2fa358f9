# That of gradient boosting for the same columns, whatever the model
_target_: mdlbench.bench.questions.boosting_error
rows: 200
display_name: error of gradient boosting
