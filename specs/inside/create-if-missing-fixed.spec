# An advisory lock lets one node at a time look and create.
session node copies 2
  step boot { SELECT pg_advisory_xact_lock(1); CREATE TABLE IF NOT EXISTS migration (version int) }

expect all boot succeeds
