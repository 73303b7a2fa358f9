# A table of the binary density benchmark, in its standard split: tables=DIR dataset.table=plants
_target_: mdlbench.datasets.binary.standard_split
folder: ${tables}
table: nltcs
family: bernoulli
layers: [32, 1]
