# A form is sent twice. Being one statement does not make the check and the insert atomic: each
# looks before the other has committed, and the address is listed twice.
setup { CREATE TABLE subscriber (email text NOT NULL) }

session signup copies 2
  step subscribe {
    INSERT INTO subscriber SELECT 'ann@example.com'
    WHERE NOT EXISTS (SELECT FROM subscriber WHERE email = 'ann@example.com')
  }

invariant listed_once { SELECT count(*) = 1 FROM subscriber }

expect sometimes listed_once breaks
