# Two opposite transfers deadlock, and one of them answers with 500.
setup from "schema.sql"
setup { INSERT INTO account VALUES (1, 100), (2, 100) }

session there
  serve { node server.js }
  step pay http POST "/transfers" { {"from": 1, "to": 2, "amount": 10} }

session back
  serve { node server.js }
  step refund http POST "/transfers" { {"from": 2, "to": 1, "amount": 5} }

invariant total { SELECT sum(balance) = 200 FROM account }
