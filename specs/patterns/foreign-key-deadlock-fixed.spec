# The manager locks the project FOR NO KEY UPDATE, which is all that it needs. That does not conflict
# with a foreign key's share lock, so the deadlock is gone.
for STRENGTH in "NO KEY UPDATE"
include "project-tasks.inc"

expect all succeeds
