from collections.abc import Callable
from typing import Any

def call_noting_interrupts(
    note: Callable[[BaseException], None], function: Callable[..., Any], *arguments: Any
) -> Any: ...
