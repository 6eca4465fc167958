# A till books a sale into the open day while the office closes that day. Those two alone are fine:
# the sale simply came first. But an auditor who sees the day closed and the sale missing has seen a
# state that no serial order has, and the closed day's total then changes.
isolation all

include "day-book.inc"

session auditor
  step audit { SELECT open_day, (SELECT count(*) FROM sale WHERE day = 1) AS sales FROM calendar }

expect at rc, rr: sometimes anomaly "read-only anomaly"
expect at ser: sometimes any fails 40001
expect at ser: never anomaly
