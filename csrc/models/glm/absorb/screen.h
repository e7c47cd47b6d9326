/* Finding, before a model is packed, the rows whose groups have no finite estimate, and the
 * singletons. */
#ifndef GS_MODELS_GLM_ABSORB_SCREEN_H
#define GS_MODELS_GLM_ABSORB_SCREEN_H

#include "design/levels/peeling.h"
#include "models/glm/family.h"

typedef struct {
    const gs_family *family;
    size_t classes, rows, factor_count;
    const double *y, *trials, *weights, *frequencies; /* all but y may be NULL */
    const gs_coded *factors;
} gs_screen_input;

/* `observations` receives the sum of the counted rows' frequencies. */
gs_status gs_screen_groups(const gs_screen_input *input, gs_peeling *peeling, double *observations,
                           gs_call *call);

#endif
