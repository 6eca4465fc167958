# A plain CREATE INDEX keeps writers out from its start to its commit, in autocommit too.
setup { CREATE TABLE visit (page text) }

session site
  step record { INSERT INTO visit VALUES ('/shop') }

session migration
  step build { CREATE INDEX ON visit (page) }

expect sometimes record waits for migration
