/* Checks that a spec can run under load, before any thread starts. Private to src/stress. */
#pragma once

#include "stress/load_context.h"

/* Fails with ERROR_INPUT if the spec uses a construct that is undefined under load. Also adds notes
 * on what remains unchecked, and computes `load->total_weight`. */
[[nodiscard]] bool load_validate_spec(LoadContext *load, GError **error);
