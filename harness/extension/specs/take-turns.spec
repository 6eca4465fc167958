teardown { UPDATE ticket_roll SET last = 0 }

session first
setup { BEGIN }
step take_first { SELECT take_ticket() }
step give_back { ROLLBACK }

session second
step take_second { SELECT take_ticket() }

permutation take_first take_second give_back
