"""Sends the statements that it is given through psycopg2: for each request with `serve`, or else once."""

import sys

from app_support import COPY, connect, serve

db = connect()


def send_statements(request=None):
    for sql in sys.argv[2:]:
        db(sql.replace(":copy", str(COPY)))
    return ""


if sys.argv[1] == "serve":
    serve(send_statements)
else:
    send_statements()
