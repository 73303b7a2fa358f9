# Diabetes patients, 442 x 9
_target_: mdlbench.datasets.public.diabetes
layers: [2, 1]
