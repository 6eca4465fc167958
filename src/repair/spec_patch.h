/* Edits the source text of a spec in terms of its sessions, steps and SQL blocks, and preserves the
 * layout. The patch copies every string argument. Only the spec's main file can be edited. */
#pragma once

#include "spec/spec.h"
#include "spec/spec_lexer.h"

typedef struct SpecPatch SpecPatch;

/* Returns an empty patch. `spec` must have no `for` variants, and must outlive the patch. */
SpecPatch *spec_patch_new(const Spec *spec);
void spec_patch_free(SpecPatch *patch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SpecPatch, spec_patch_free)

/* Replaces the range [start, end) of `sql->text` with `text`. */
void spec_patch_replace_sql(SpecPatch *patch, const SqlBlock *sql, const char *start,
                            const char *end, const char *text);

/* Inserts `clause`, such as "retry 2", after the session's name. */
void spec_patch_add_clause(SpecPatch *patch, const SessionDef *session_def, const char *clause);

/* Both functions add a step named SESSION_SUFFIX, after the session and `name_suffix`. Steps added
 * at one position keep their order. If the spec has explicit permutations, spec_patch_append_step()
 * adds a teardown instead. */
void spec_patch_prepend_step(SpecPatch *patch, const SessionDef *session_def,
                             const char *name_suffix, const char *sql);
void spec_patch_append_step(SpecPatch *patch, const SessionDef *session_def,
                            const char *name_suffix, const char *sql);
void spec_patch_add_setup(SpecPatch *patch, const SessionDef *session_def, const char *sql);
void spec_patch_remove_setup(SpecPatch *patch, const SessionDef *session_def);

/* Inserts `line` before the first session, and thus after the main setup. */
void spec_patch_add_line(SpecPatch *patch, const char *line);
/* Replaces the spec's `isolation` line with one for `levels`, or adds such a line. */
void spec_patch_set_levels(SpecPatch *patch, BitSet levels);

bool spec_patch_is_empty(const SpecPatch *patch);

/* Sets `*text` to the edited spec and `*diff` to the hunks of a unified diff. The caller frees
 * both. Returns false, and sets neither, if an edit was outside the main file. */
[[nodiscard]] bool spec_patch_apply_edits(SpecPatch *patch, char **text, char **diff);
