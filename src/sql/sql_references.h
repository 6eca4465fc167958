/* Collects the names that SQL text references and the properties that it has. The analysis is
 * lexical and conservative, and cannot fail. Callers resolve the names against the catalog. */
#pragma once

#include "sql/sql_properties.h"
#include "sql/statement.h"

typedef enum : uint8_t { CODE_STATEMENTS, CODE_PLPGSQL, CODE_EXPRESSION } CodeKind;

typedef enum : uint8_t {
    WRITE_OPERATION_INSERT,
    WRITE_OPERATION_UPDATE,
    WRITE_OPERATION_DELETE,
    WRITE_OPERATION_COUNT
} WriteOperation;

constexpr BitSet ALL_WRITE_OPERATIONS = BIT(WRITE_OPERATION_COUNT) - 1;

/* The names and properties of the code added so far. Each hash table owns its string keys. */
typedef struct {
    GHashTable *names; /* every name in the code, and every word of its short strings */
    /* Maps each name that may denote a table, other than an INSERT target, to its number of
     * occurrences. */
    GHashTable *read_counts;
    GHashTable *called_names;   /* names that are followed by an opening parenthesis */
    GHashTable *write_targets;  /* maps each written name to its WriteOperation set */
    GHashTable *assigned_names; /* names that SET or a trigger function may assign */
    BitSet properties;          /* a set of SqlProperty values */
} SqlReferences;

void sql_references_init(SqlReferences *references);
void sql_references_clear(SqlReferences *references);
void sql_references_add_code(SqlReferences *references, const char *code, CodeKind kind);

/* These four functions add an access that no SQL text contains, such as a trigger's call or a
 * cascade. `name` has no schema or quotes. The keys that are already in `names` stay valid. */
void sql_references_add_read(SqlReferences *references, const char *name);
/* Adds a call of the function `name` with unknown arguments. */
void sql_references_add_call(SqlReferences *references, const char *name);
void sql_references_add_delete(SqlReferences *references, const char *name);
/* Adds every WriteOperation. If `uses_defaults` is true, the write evaluates column defaults. */
void sql_references_add_write(SqlReferences *references, const char *name, bool uses_defaults);

/* Returns the WriteOperation set of `name`, or 0 if `name` is not a write target. */
BitSet sql_references_get_operations(const SqlReferences *references, const char *name);
int sql_references_get_read_count(const SqlReferences *references, const char *name);

/* Records every name in `query`, the definition of a view, as a write target. A write to the view
 * may modify any of them. */
void sql_references_add_write_targets(SqlReferences *references, const char *query);

/* The statement kinds and properties of one or more statements. */
typedef struct {
    int statement_count;
    BitSet statement_kinds; /* a set of StatementKind values */
    StatementKind first_kind;
    bool is_chained;   /* a statement has AND CHAIN */
    BitSet properties; /* a set of SqlProperty values */
} SqlSummary;

SqlSummary sql_compute_summary(const char *text);
/* Returns the SqlProperty set of `code`. */
BitSet sql_collect_properties(const char *code, CodeKind kind);

static inline bool sql_summary_has_property(const SqlSummary *summary, SqlProperty property) {
    return bitset_contains(summary->properties, (int)property);
}

static inline bool sql_summary_has_kind(const SqlSummary *summary, StatementKind kind) {
    return bitset_contains(summary->statement_kinds, (int)kind);
}

bool sql_summary_is_snapshot_free(const SqlSummary *summary);

/* Returns true if `text` is one query or DML statement that can be prepared. `has_values` is true
 * if parameters will replace literals; an upsert with WHERE then cannot be prepared, because a
 * parameter does not imply the predicate of a partial index. */
bool sql_can_prepare_statement(const char *text, const SqlSummary *summary, bool has_values);

/* Returns true if `expression` calls no function and reads no table or clock. */
bool sql_is_constant_expression(const char *expression);

/* Returns the position of the first table name that `expression` reads, or nullptr. */
const char *sql_find_table(const char *expression);
