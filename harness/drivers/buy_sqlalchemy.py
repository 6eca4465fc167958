"""Serves sales through SQLAlchemy's ORM. Each request connects and reflects the tables."""

import os
import sys

from app_support import serve
from sqlalchemy import create_engine
from sqlalchemy.ext.automap import automap_base
from sqlalchemy.orm import Session


def buy_item(request):
    engine = create_engine(os.environ["DATABASE_URL"], pool_pre_ping=True, future=True)
    base = automap_base()
    base.prepare(autoload_with=engine)
    with Session(engine) as session, session.begin():
        stock = session.get(base.classes.stock, 1, with_for_update=bool(sys.argv[1]) or None)
        is_available = stock.quantity > 0
        if is_available:
            stock.quantity -= 1
            session.add(base.classes.sale(item=1))
    engine.dispose()
    return "sold" if is_available else "sold out"


serve(buy_item)
