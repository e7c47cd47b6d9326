/* How well chains have mixed, by the rank-normalised split-chain measures of Vehtari, Gelman,
 * Simpson, Carpenter and Buerkner (2021). The results match ArviZ's. */
#ifndef GS_INFER_DIAGNOSTICS_H
#define GS_INFER_DIAGNOSTICS_H

#include <stddef.h>

#include "base/call.h"

enum { GS_SD, GS_MCSE_MEAN, GS_ESS_BULK, GS_ESS_TAIL, GS_R_HAT, GS_DIAGNOSTIC_COUNT };

extern const char *const gs_diagnostic_names[GS_DIAGNOSTIC_COUNT];

/* `values` is chains by draws by parameters, and finite. `results` is GS_DIAGNOSTIC_COUNT by
 * parameters. All but the sd are NaN if a parameter never varies, or if a chain has fewer than four
 * draws. */
gs_status gs_diagnose(const double *values, size_t chains, size_t draws, size_t parameters,
                      double *results, gs_call *call);

#endif
