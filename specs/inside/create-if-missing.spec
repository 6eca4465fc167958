# Two nodes boot together. IF NOT EXISTS looks only at committed tables, so both go on to create
# theirs, and one runs into a unique index of the catalog.
session node copies 2
  step boot { CREATE TABLE IF NOT EXISTS migration (version int) }

expect sometimes one boot fails 23505
