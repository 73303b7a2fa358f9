model: bayesian.regression
data: line.json
reference: line.draws.csv
display_name: A line
