"""Statistics, tables, figures and pages. Nothing here fits a model."""
