# CONCURRENTLY takes a lock that writers do not conflict with.
setup { CREATE TABLE visit (page text) }

session site
  step record { INSERT INTO visit VALUES ('/shop') }

session migration
  step build { CREATE INDEX CONCURRENTLY ON visit (page) }

expect never record waits
