# Both find no customer and insert one. The unique index rejects the second, which then reads the first.
setup exec { python3 manage.py migrate }

session visitor copies 2
  serve { python3 manage.py runserver --noreload "$PORT" }
  step sign_up http POST "/customers/a@example.com"
