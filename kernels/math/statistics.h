/* The statistics that reductions and scans compute. Each is a fold of the elements into a state
 * (folds.h), followed by a step that computes the result from that state (finalize.h). */
#ifndef GS_MATH_STATISTICS_H
#define GS_MATH_STATISTICS_H

/* ENTRY(fold). Scans use only GS_SCAN_FOLDS. GS_FOLDS lists every fold, for reductions. */
#define GS_SCAN_FOLDS(ENTRY)                                                                       \
    ENTRY(GS_FOLD_SUM)                                                                             \
    ENTRY(GS_FOLD_PRODUCT) ENTRY(GS_FOLD_MAX) ENTRY(GS_FOLD_MIN) ENTRY(GS_FOLD_LOG_SUM)
#define GS_FOLDS(ENTRY)                                                                            \
    GS_SCAN_FOLDS(ENTRY)                                                                           \
    ENTRY(GS_FOLD_COMPENSATED_SUM)                                                                 \
    ENTRY(GS_FOLD_VARIANCE)                                                                        \
    ENTRY(GS_FOLD_ARGMAX)                                                                          \
    ENTRY(GS_FOLD_ARGMIN)                                                                          \
    ENTRY(GS_FOLD_NONZERO) ENTRY(GS_FOLD_MAX_ABS) ENTRY(GS_FOLD_SUM_ABS) ENTRY(GS_FOLD_SUM_SQUARES)

#define GS_FOLD_ENUMERATOR(fold) fold,
typedef enum { GS_FOLDS(GS_FOLD_ENUMERATOR) } gs_fold;

/* How the dtype of a statistic follows from the dtype of the elements. */
typedef enum {
    GS_RESULT_SAME,
    GS_RESULT_SUM,   /* floats keep their type, and the rest become int64 */
    GS_RESULT_FLOAT, /* floats keep their type, and the rest become float64 */
    GS_RESULT_INT64, /* int64 */
    GS_RESULT_BOOL,  /* bool */
} gs_result_type;

/* ENTRY(statistic, name in Python, fold, result type) */
#define GS_STATISTICS(ENTRY)                                                                       \
    ENTRY(GS_SUM, "sum", GS_FOLD_COMPENSATED_SUM, GS_RESULT_SUM)                                   \
    ENTRY(GS_PROD, "prod", GS_FOLD_PRODUCT, GS_RESULT_SUM)                                         \
    ENTRY(GS_MEAN, "mean", GS_FOLD_COMPENSATED_SUM, GS_RESULT_FLOAT)                               \
    ENTRY(GS_VAR, "var", GS_FOLD_VARIANCE, GS_RESULT_FLOAT)                                        \
    ENTRY(GS_STD, "std", GS_FOLD_VARIANCE, GS_RESULT_FLOAT)                                        \
    ENTRY(GS_LOGSUMEXP, "logsumexp", GS_FOLD_LOG_SUM, GS_RESULT_FLOAT)                             \
    ENTRY(GS_MAX, "max", GS_FOLD_MAX, GS_RESULT_SAME)                                              \
    ENTRY(GS_MIN, "min", GS_FOLD_MIN, GS_RESULT_SAME)                                              \
    ENTRY(GS_ARGMAX, "argmax", GS_FOLD_ARGMAX, GS_RESULT_INT64)                                    \
    ENTRY(GS_ARGMIN, "argmin", GS_FOLD_ARGMIN, GS_RESULT_INT64)                                    \
    ENTRY(GS_COUNT_NONZERO, "count_nonzero", GS_FOLD_NONZERO, GS_RESULT_INT64)                     \
    ENTRY(GS_ANY, "any", GS_FOLD_NONZERO, GS_RESULT_BOOL)                                          \
    ENTRY(GS_ALL, "all", GS_FOLD_NONZERO, GS_RESULT_BOOL)                                          \
    ENTRY(GS_MAX_ABS, "max_abs", GS_FOLD_MAX_ABS, GS_RESULT_FLOAT)                                 \
    ENTRY(GS_SUM_ABS, "sum_abs", GS_FOLD_SUM_ABS, GS_RESULT_FLOAT)                                 \
    ENTRY(GS_NORM2, "norm2", GS_FOLD_SUM_SQUARES, GS_RESULT_FLOAT)

#define GS_STATISTIC_ENUMERATOR(statistic, name, fold, result_type) statistic,
typedef enum { GS_STATISTICS(GS_STATISTIC_ENUMERATOR) GS_STATISTIC_COUNT } gs_statistic;

#endif
