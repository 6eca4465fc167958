# A logical slot can be made only once the running transactions have ended.
teardown { SELECT pg_drop_replication_slot('tickets') }

session taker
setup { BEGIN }
step take { SELECT take_ticket() }
step give_back { ROLLBACK }

session decoder
step make_slot { SELECT slot_name FROM pg_create_logical_replication_slot('tickets', 'pgoutput') }

permutation take make_slot give_back
