# An adversarial random forest (needs arfpy)
_target_: mdlbench.baselines.arf.AdversarialForest
n_trees: 60
min_leaf_rows: 5
max_repeats: 20
needs: arfpy
