# Every pair of the four row lock strengths. One session holds a strength and another asks for one
# with NOWAIT; 10 of the 16 pairs conflict: those whose ranks add up to five or more.
for HELD, HELD_RANK in ("KEY SHARE", "1"), ("SHARE", "2"), ("NO KEY UPDATE", "3"), ("UPDATE", "4")
for WANTED, WANTED_RANK in ("KEY SHARE", "1"), ("SHARE", "2"), ("NO KEY UPDATE", "3"), ("UPDATE", "4")

setup {
  CREATE TABLE thing (id int PRIMARY KEY);
  INSERT INTO thing VALUES (1);
}

session holder
  setup { BEGIN }
  step hold { SELECT id FROM thing FOR $(HELD) }
  teardown { COMMIT }

session asker
  step ask { SELECT id FROM thing FOR $(WANTED) NOWAIT }

allow 55P03
permutation hold ask
expect { ($(HELD_RANK) + $(WANTED_RANK) >= 5) = (:asker.succeeded = 0) }
