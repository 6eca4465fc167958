/* Decodes the JSON cells in which catalog queries return lists. Private to src/catalog. */
#pragma once

#include "base/reply.h"

#include <jansson.h>

/* Returns the value in a cell, or nullptr for SQL NULL, which Jansson treats as an empty array. The
 * caller releases the value. */
static inline json_t *parse_json_cell(const Rows *rows, int row, int column) {
    const char *text = rows_get_cell(rows, row, column);
    return text ? json_loads(text, 0, nullptr) : nullptr;
}

/* Appends a copy of each string in the JSON array in a cell to `names`. */
static inline void read_name_list(GPtrArray *names, const Rows *rows, int row, int column) {
    json_auto_t *list = parse_json_cell(rows, row, column);
    for (size_t i = 0; i < json_array_size(list); i++)
        g_ptr_array_add(names, g_strdup(json_string_value(json_array_get(list, i))));
}
