VERSION: str
ISAS: tuple[str, ...]
