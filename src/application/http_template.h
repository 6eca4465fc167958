/* Substitutes variables into a spec's HTTP request. Each value is escaped for its context: the URL,
 * or the body's content type. The module has no state. */
#pragma once

#include "session/variable_bindings.h"

typedef struct {
    char *path;
    GPtrArray *headers;
    char *body; /* nullptr if the request has no body */
} RenderedHttpRequest;

/* Fills in `rendered`, which the caller clears even on failure. Fails if a header would contain a
 * line break. */
[[nodiscard]] bool http_request_render(const HttpRequest *request, const VariableBindings *bindings,
                                       const SessionVariables *own_variables,
                                       RenderedHttpRequest *rendered, GError **error);
void rendered_http_request_clear(RenderedHttpRequest *rendered);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RenderedHttpRequest, rendered_http_request_clear)
