# An advisory lock lasts for a transaction or for a session. The first kind ends with COMMIT; the
# second outlives even a ROLLBACK and must be released by hand. The try form answers instead of
# waiting, and one bigint is another key than two ints with the same bits.
session owner
  step lock_for_transaction { BEGIN; SELECT pg_advisory_xact_lock(7) }
  step commit               { COMMIT }
  step lock_for_session     { BEGIN; SELECT pg_advisory_lock(7) }
  step roll_back            { ROLLBACK }
  step unlock               { SELECT pg_advisory_unlock(7) }

session rival
  step try          { SELECT pg_try_advisory_xact_lock(7) }
  step try_two_ints { SELECT pg_try_advisory_xact_lock(0, 7) }
  step queue        { SELECT pg_advisory_xact_lock(7) }

allow anomaly

permutation lock_for_transaction try try_two_ints commit
expect try returns { VALUES (false) }
expect try_two_ints returns { VALUES (true) }

permutation lock_for_transaction commit try
expect try returns { VALUES (true) }

permutation lock_for_session roll_back try queue unlock
expect try returns { VALUES (false) }
expect queue waits for owner
