# A linear regression whose intercept and slope are correlated, with 3 parameters
model: mdlbench.inference.examples.kidiq
data: posteriordb/kidiq.json
reference: posteriordb/kidiq.draws.csv
display_name: Children's IQ
