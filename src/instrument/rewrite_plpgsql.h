/* Splits a PL/pgSQL body into statements, and inserts pause points before them. Only rewrite.c uses
 * this module. */
#pragma once

#include "instrument/rewrite_pause_points.h"

/* Returns the rewritten `body`, which the caller frees, or nullptr if `body` needs no change.
 * `function_name` is nullptr for a DO block. */
char *rewrite_plpgsql_body(const char *body, const char *function_name, const PausePointSink *sink);
