# Both lock their accounts in the order of the ids, so one waits for the other.
setup from "schema.sql"
setup { INSERT INTO account VALUES (1, 100), (2, 100) }

session there
  serve { node server.js }
  step pay http POST "/transfers-in-order" { {"from": 1, "to": 2, "amount": 10} }

session back
  serve { node server.js }
  step refund http POST "/transfers-in-order" { {"from": 2, "to": 1, "amount": 5} }

invariant total { SELECT sum(balance) = 200 FROM account }
