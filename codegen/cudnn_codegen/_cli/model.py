def model() -> None:
    raise NotImplementedError
