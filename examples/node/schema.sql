CREATE TABLE account (id int PRIMARY KEY, balance int NOT NULL CHECK (balance >= 0));
CREATE TABLE transfer (
    id uuid PRIMARY KEY,
    payer int NOT NULL REFERENCES account,
    payee int NOT NULL REFERENCES account,
    amount int NOT NULL,
    made_at timestamptz NOT NULL
);
