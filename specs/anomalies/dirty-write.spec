# Two buyers each put their name on a car and then on its invoice. The second waits for the first
# one's row lock, so the car and the invoice always go to the same buyer.
isolation all

setup {
  CREATE TABLE car (buyer int);
  CREATE TABLE invoice (buyer int);
  INSERT INTO car VALUES (NULL);
  INSERT INTO invoice VALUES (NULL);
}

session buyer copies 2
  setup { BEGIN }
  step claim  { UPDATE car SET buyer = :copy }
  step pay    { UPDATE invoice SET buyer = :copy }
  step commit { COMMIT }

invariant same_buyer { SELECT car.buyer = invoice.buyer FROM car, invoice }

expect sometimes one claim waits
expect at rr, ser: sometimes one claim fails 40001
