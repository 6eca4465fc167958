"""Shared code of the test applications: a database connection and a single-handler HTTP server."""

import os
import sys

import psycopg2

COPY = int(os.environ["PGWEAVE_COPY"])


def connect(autocommit=True):
    """Returns a function that runs SQL on a new connection and returns the first column of the first row."""
    connection = psycopg2.connect(os.environ["DATABASE_URL"])
    connection.autocommit = autocommit
    cursor = connection.cursor()

    def run_sql(sql, *values):
        cursor.execute(sql, values or None)
        row = cursor.fetchone() if cursor.description else None
        return row[0] if row else None

    run_sql.connection = connection
    return run_sql


def serve(handle, after=lambda: None):
    """Serves HTTP on $PORT. `handle` takes the request and returns a body or a (status, body) tuple. `after` runs after each response."""
    # Imported here, since an `exec` step starts a process per schedule and does not need them.
    import traceback
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            self.reply_headers = {}
            try:
                response = handle(self)
            except Exception:
                traceback.print_exc(file=sys.stderr)
                response = 500, ""
            status, body = response if isinstance(response, tuple) else (200, response)
            self.send_response(status)
            for name, value in (self.reply_headers | {"Content-Length": len(str(body).encode())}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(str(body).encode())
            after()

        do_GET = do_POST

    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
