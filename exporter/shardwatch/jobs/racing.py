"""Tasks that end together."""

import asyncio
from collections.abc import Coroutine
from typing import Any

Work = Coroutine[Any, Any, None]


async def race(*work: Work) -> None:
    """Until the first of them ends or fails."""
    await _until("FIRST_COMPLETED", work)


async def together(*work: Work) -> None:
    """Until all of them end, or one fails."""
    await _until("FIRST_EXCEPTION", work)


async def _until(condition: str, work: tuple[Work, ...]) -> None:
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=condition)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()
