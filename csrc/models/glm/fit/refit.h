/* Fitting a model again with some columns dropped or some parameters held, as tests of terms and
 * profile intervals need. Plain fits and those with absorbed effects share this. */
#ifndef GS_MODELS_GLM_FIT_REFIT_H
#define GS_MODELS_GLM_FIT_REFIT_H

#include "models/glm/fit/no_events.h"
#include "models/glm/fit/search.h"

/* The arrays of marks have an entry for each user parameter. Only coefficients and cutpoints may be
 * marked. */
typedef struct {
    /* Marks columns, in the first coefficient block, that are taken out of X. They are reported as
     * aliased, and the other columns are tested for aliasing without them. */
    const bool *is_dropped;
    /* Marks parameters that stay in the model, at their entries of `values`. */
    const bool *is_held;
    const double *values;
    /* Marks parameters whose profile intervals are wanted, if none is held. At their ends the
     * deviance is higher by `rise`. `bounds` has a pair for each parameter, which must start as
     * NaN. An end stays so if infer/optimize/profile.h cannot find it. */
    const bool *is_profiled;
    double rise, *bounds;
} gs_refit;

/* Gives the search its constraints, if any parameter is held. `to_user` maps from its points. A
 * parameter is not held if it has a part in one of the `flat` directions, which are as in
 * gs_no_events, because then its value does not matter. */
gs_status gs_hold_parameters(const gs_refit *refit, const gs_sparse *to_user, const gs_sparse *flat,
                             gs_glm_search *search, gs_arena *arena, gs_call *call);

/* Profiles at the search's maximum. The deviance is -2 `unit` times the target's value. */
gs_status gs_profile_parameters(const gs_refit *refit, const gs_sparse *to_user,
                                const gs_glm_search *search, double unit, gs_call *call);

/* Does the same for a search that has left out some levels with no events. `is_aliased` has an
 * entry for each parameter of the coefficient block. */
gs_status gs_profile_with_no_events(const gs_refit *refit, const gs_glm_search *search,
                                    const gs_no_events *levels, const bool *is_aliased,
                                    gs_call *call);

/* Replaces the search's point by one near the full model's estimates, unless that fits worse. */
gs_status gs_try_full_estimates(const gs_refit *refit, const double *estimates,
                                gs_glm_search *search, gs_call *call);

#endif
