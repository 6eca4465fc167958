# The second buyer waits for the row's lock, and then finds the item sold.
setup exec { python3 manage.py migrate }
setup { INSERT INTO shop_item VALUES (1, 1) }

session buyer copies 2
  serve { python3 manage.py runserver --noreload "$PORT" }
  step buy http POST "/items/1/buy-with-lock"
