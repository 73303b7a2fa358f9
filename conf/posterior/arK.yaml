# An autoregression of order 5, with 7 parameters
model: mdlbench.inference.examples.arK
data: posteriordb/arK.json
reference: posteriordb/arK.draws.csv
display_name: AR(5)
