# A worker updates a task twice in one transaction, and the second update checks the foreign key again,
# which takes a share lock on the project. A manager has locked that project FOR UPDATE and wants its
# tasks. Neither names the other's row, and yet they deadlock.
for STRENGTH in "UPDATE"
include "project-tasks.inc"

expect sometimes one fails 40P01
