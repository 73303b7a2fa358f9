# Your own text, Parquet, xlsx, ARFF, Stata, SPSS, SAS or npy file: dataset.path=my.csv
_target_: mdlbench.datasets.own.read_file
path: null
test_path: null
validation_path: null
columns: null
label: null
weight: null
group: null
missing: null
skip: null
family: auto
categorical: []
numeric: null
complete_rows: false
sep: null
decimal: null
encoding: utf-8-sig
sheet: null
header: null
layers: [3, 1]
train_size: null
