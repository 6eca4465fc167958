/* The advisory locks that implement pauses. Each lock has two integer keys: one of these constants,
 * and the process id of the session's backend. The constants are strings for use in SQL text. */
#pragma once

/* A session's pause points are active while pgweave holds this lock. */
#define PAUSE_LOCK_ENABLE_KEY "1885828977"

/* A paused backend waits for one of these two locks. pgweave alternates between them, so that it
 * can release the backend from one pause and still stop it at the next. */
#define PAUSE_LOCK_FIRST_KEY "1885828978"
#define PAUSE_LOCK_SECOND_KEY "1885828979"
