"""Errors that are the machine's, not the model's, and so are never stored as a result."""


def is_out_of_time(error: Exception) -> bool:
    return type(error).__module__.startswith("submitit")


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error)


def is_interruption(error: Exception) -> bool:
    return is_out_of_time(error) or is_out_of_memory(error)
