# Row locks have no fair queue. While a FOR UPDATE waits for one FOR SHARE, a second FOR SHARE walks
# past it, and the writer then has to wait for that one too. Enough readers can starve it.
setup {
  CREATE TABLE account (id int PRIMARY KEY);
  INSERT INTO account VALUES (1);
}

session early
  setup { BEGIN }
  step share_early { SELECT id FROM account FOR SHARE }
  step end_early   { COMMIT }

session writer
  step lock { SELECT id FROM account FOR UPDATE }

session late
  setup { BEGIN }
  step share_late { SELECT id FROM account FOR SHARE }
  step end_late   { COMMIT }

permutation share_early lock share_late end_early end_late
expect never share_late waits
expect lock waits for early
expect lock waits for late
