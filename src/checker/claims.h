/* Evaluates the claim of an expectation against one checked trace. */
#pragma once

#include "serializability/checked_trace.h"

/* Returns true if `checked_trace` satisfies the claim of the expectation at `index` in its spec. */
bool claim_is_satisfied(const CheckedTrace *checked_trace, guint index);
