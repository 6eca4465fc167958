/* The inputs that setup scripts and setup commands share. */
#pragma once

#include "instrument/deterministic_values.h"
#include "setup/cluster_guard.h"

/* All pointers are borrowed. A context is valid until `control.connection` closes. */
typedef struct {
    const Spec *spec;
    const Workspace *workspace;
    ControlContext control;
    ClusterGuard *guard;
    DeterministicValues *values;
    int worker_number;
} SetupContext;
