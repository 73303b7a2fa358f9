# @package _global_
# Outlier p-values against other detectors on tables with known anomalies; tables=DIR takes your own
studies: [outliers]
