"""Serves sales through asyncpg. Each request opens a pool."""

import asyncio
import os
import sys

import asyncpg
from app_support import serve


async def buy_item():
    async with asyncpg.create_pool(os.environ["DATABASE_URL"], min_size=2) as pool, pool.acquire() as db, db.transaction():
        quantity = await db.fetchval(f"SELECT quantity FROM stock WHERE id = $1 {sys.argv[1]}", 1)
        if quantity > 0:
            await db.execute("UPDATE stock SET quantity = $1 WHERE id = $2", quantity - 1, 1)
            await db.execute("INSERT INTO sale (item) VALUES ($1)", 1)
    return "sold" if quantity > 0 else "sold out"


serve(lambda request: asyncio.run(buy_item()))
