"""Serves sales through psycopg 3, in a pipeline and with binary values."""

import os
import sys

import psycopg
from app_support import serve


def buy_item(request):
    with psycopg.connect(os.environ["DATABASE_URL"], prepare_threshold=0) as db, db.pipeline():
        (quantity,) = db.execute(f"SELECT quantity FROM stock WHERE id = %b {sys.argv[1]}", [1], binary=True).fetchone()
        if quantity > 0:
            db.execute("UPDATE stock SET quantity = %s WHERE id = %s", [quantity - 1, 1])
            db.execute("INSERT INTO sale (item) VALUES (%s)", [1])
    return "sold" if quantity > 0 else "sold out"


serve(buy_item)
