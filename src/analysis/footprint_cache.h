/* Computes the Footprint of SQL from its dependency closure, and caches the result. The cache
 * borrows its CatalogCache and its Narrower. Errors are those of the connection. One thread at a
 * time may use a cache. */
#pragma once

#include "analysis/narrowing.h"
#include "trace/data_access.h"

typedef struct FootprintCache FootprintCache;

FootprintCache *footprint_cache_new(CatalogCache *catalog, Narrower *narrower);
void footprint_cache_free(FootprintCache *cache);

typedef struct {
    const char *text;
    CodeKind kind;
    ClosureDepth depth;
    /* The text with its values, as sent. Unless it is nullptr, the footprint is narrowed to the
     * keys that it names. */
    const char *text_with_values;
    bool is_about_to_be_sent;
} FootprintRequest;

/* Returns the footprint of `request`. The pointer is valid until the next call of this function. */
[[nodiscard]] const Footprint *footprint_cache_get_footprint(FootprintCache *cache,
                                                             Connection *connection,
                                                             const FootprintRequest *request,
                                                             GError **error);
