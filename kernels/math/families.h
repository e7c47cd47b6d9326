/* The table of GLM families. Both back ends and the Python layer are driven by it. */
#ifndef GS_MATH_FAMILIES_H
#define GS_MATH_FAMILIES_H

#include "kernels/math/binomial_logit.h"

/* ENTRY(family, link, row, start, allows, outcomes), with a family's default link first.
 *
 *   row(y, eta)          the row's terms, without branches or loops, so that they vectorise
 *   start(mean_y, rows)  a first guess at a constant eta
 *   allows(y)            whether y is a possible outcome
 *   outcomes             the same in words, to complete "y must be ..." */
#define GS_FAMILIES(ENTRY)                                                                         \
    ENTRY("binomial", "logit", gs_binomial_logit_row, gs_binomial_logit_start, gs_binomial_allows, \
          "0 or 1")

#endif
