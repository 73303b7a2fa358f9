# A table of experiment=clustering, by its name or its file: dataset.table=real/crabs
_target_: mdlbench.datasets.labelled.labelled_table
table: real/iris
label: label
family: gaussian
layers: [3, 1]
