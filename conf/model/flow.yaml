# A small masked autoregressive flow (needs flowjax)
_target_: mdlbench.baselines.flow.Flow
n_layers: 3
width: 32
n_steps: 500
step_size: 0.01
n_folds: 5
max_repeats: 20
needs: flowjax
