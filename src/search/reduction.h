/* Determines whether the search of a loaded spec can be reduced, and with which ReductionConfig. */
#pragma once

#include "dpor/reduction_config.h"
#include "fixture/fixture.h"

/* Initializes `config` for the spec of `fixture` at `level`. Returns false if reduction does not
 * apply, so that every schedule must run. */
bool reduction_config_init(const Fixture *fixture, IsolationLevel level, ReductionConfig *config);
