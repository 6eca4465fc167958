# Two people sign up under one name. Looking first is only a courtesy: the unique index is the judge.
# Its 23505 is the answer "taken", so it is not among the errors that are retried.
isolation all

setup { CREATE TABLE member (name text PRIMARY KEY, person int NOT NULL) }

session person copies 2 retry 1
  setup { BEGIN }
  step look   { SELECT count(*) FROM member WHERE name = 'sam' } into taken
  step join   { INSERT INTO member VALUES ('sam', :copy) } when { :taken = 0 }
  step commit { COMMIT }

invariant one_member { SELECT count(*) = 1 FROM member }

expect at rc, rr: sometimes one join fails 23505
expect at rc, rr: { :person1.attempt = 1 AND :person2.attempt = 1 }
expect at ser: sometimes one join fails 40001
