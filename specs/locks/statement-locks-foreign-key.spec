# Inserting a child row locks its parent FOR KEY SHARE. An UPDATE of the parent that leaves its keys
# alone goes ahead beside that; one that changes a unique column has to wait.
setup {
  CREATE TABLE customer (id int PRIMARY KEY, email text UNIQUE, name text);
  CREATE TABLE orders (customer int REFERENCES customer);
  INSERT INTO customer VALUES (1, 'old@example.com', 'Old');
}

session shop
  setup { BEGIN }
  step place  { INSERT INTO orders VALUES (1) }
  step commit { COMMIT }

session profile
  step rename     { UPDATE customer SET name = 'New' }
  step change_key { UPDATE customer SET email = 'new@example.com' }

permutation place rename change_key commit
expect never rename waits
expect change_key waits for shop
