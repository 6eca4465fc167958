/* Finds the equality predicates by which SQL selects the rows of a table. The analysis is lexical,
 * cannot fail, and is thread-safe. The result is used only to explain failures and to propose
 * repairs, with the two exceptions that narrowing.h states. */
#pragma once

#include "base/base.h"

/* A predicate of the form `column = value` or `column IN (values)`. */
typedef struct {
    char *column;
    /* The text of each value. An element is nullptr if the value is a parameter or a variable. */
    GPtrArray *values;
    /* True if a value is an unqualified identifier, which may be a variable or a column. */
    bool has_identifier_operand;
} EqualityPredicate;

/* One reference to a table in a query, with the predicates that every selected row satisfies. */
typedef struct {
    char *table; /* The name has no schema. It is empty for a function or with column aliases. */
    char *alias; /* The alias equals the table name if the query specifies none. */
    GArray *equalities; /* The elements are EqualityPredicate. */
    /* The number of conjuncts in the WHERE clause, including `equalities`. */
    int conjunct_count;
} TableLookup;

/* Returns an array of the TableLookup values of `code`, which may omit a table reference in
 * unsupported syntax. The array owns the members of its elements, and the caller unrefs it. */
GArray *sql_find_lookups(const char *code);

/* Returns the first predicate of `lookup` on `column`, or nullptr if there is none. */
const EqualityPredicate *lookup_find_equality(const TableLookup *lookup, const char *column);
