# A table of the binary density benchmark, in its standard split: dataset.folder=DIR dataset.table=plants
_target_: mdlbench.datasets.binary.standard_split
folder: null
table: nltcs
family: bernoulli
layers: [32, 1]
