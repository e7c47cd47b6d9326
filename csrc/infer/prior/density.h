/* The prior distribution of one number. */
#ifndef GS_INFER_DENSITY_H
#define GS_INFER_DENSITY_H

#include <stdbool.h>

typedef enum {
    GS_PRIOR_FLAT,
    GS_PRIOR_NORMAL,
    GS_PRIOR_STUDENT,
    GS_PRIOR_GAMMA,
    GS_PRIOR_LAPLACE,
    GS_PRIOR_BETA,       /* from `location` to `location` + `scale` */
    GS_PRIOR_HORSESHOE,  /* a member of a gs_horseshoe, in which its unit is `scale` */
    GS_PRIOR_HYPERBOLIC, /* Laplace's with its corner rounded off, for Newton's method */
} gs_prior_kind;

typedef struct {
    gs_prior_kind kind;
    bool is_positive; /* it is truncated at 0 */
    double location, scale;
    double shape; /* Student's degrees of freedom, or the gamma's or the beta's first shape */
    double second_shape;
} gs_prior;

typedef struct {
    double value, d1;
    /* minus the second derivative for a normal, else a stand-in that is not negative */
    double neg_d2;
} gs_prior_terms;

/* The log density without its constant, and its derivatives, as a function of the number divided by
 * the prior's scale. They are 0 for a flat prior or a member of a horseshoe. */
gs_prior_terms gs_scaled_prior_terms(const gs_prior *prior, double scaled);

#endif
