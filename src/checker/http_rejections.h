/* Detects an HTTP step that receives a 4xx status in every schedule, for example because of a wrong
 * path or missing credentials. Such a step tests nothing, although a 4xx status is not a
 * violation. */
#pragma once

#include "spec/spec.h"
#include "trace/trace.h"

typedef struct HttpRejections HttpRejections;

HttpRejections *http_rejections_new(void);
void http_rejections_free(HttpRejections *rejections);
/* Records the response of `step`. `execution->response` must not be nullptr. */
void http_rejections_record_response(HttpRejections *rejections, const Spec *spec, const Step *step,
                                     const StepExecution *execution);
/* Returns false and sets `error` to ERROR_INPUT if every response of some step was a rejection. */
[[nodiscard]] bool http_rejections_check_steps(const HttpRejections *rejections, const Spec *spec,
                                               GError **error);
