# A GARCH(1, 1) series, with 4 bounded parameters
model: mdlbench.inference.examples.garch
data: posteriordb/garch.json
reference: posteriordb/garch.draws.csv
display_name: GARCH(1, 1)
