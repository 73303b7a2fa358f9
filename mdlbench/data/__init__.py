"""A user's table as numbers: its `Schema`, the `Data` that a fit takes, and tables that come in batches."""
