/* What a GLM family says about one row, given its outcome y and linear predictor eta. */
#ifndef GS_MATH_ROW_H
#define GS_MATH_ROW_H

#include "kernels/math/real.h"

typedef struct {
    real value;  /* the log-likelihood */
    real score;  /* its derivative by eta */
    real weight; /* minus its second derivative */
} gs_row;

#endif
