/* What reductions and scans compute. Each statistic is a fold of the elements into a state, and
 * then a reading of that state; folds.h has the formulas. */
#ifndef GS_MATH_STATISTICS_H
#define GS_MATH_STATISTICS_H

/* ENTRY(fold). Scans use the first list, and reductions both. */
#define GS_SCAN_FOLDS(ENTRY)                                                                       \
    ENTRY(GS_FOLD_SUM)                                                                             \
    ENTRY(GS_FOLD_PRODUCT) ENTRY(GS_FOLD_MAX) ENTRY(GS_FOLD_MIN) ENTRY(GS_FOLD_LOG_SUM)
#define GS_FOLDS(ENTRY)                                                                            \
    GS_SCAN_FOLDS(ENTRY)                                                                           \
    ENTRY(GS_FOLD_FINE_SUM)                                                                        \
    ENTRY(GS_FOLD_SQUARES)                                                                         \
    ENTRY(GS_FOLD_ARGMAX)                                                                          \
    ENTRY(GS_FOLD_ARGMIN)                                                                          \
    ENTRY(GS_FOLD_NONZERO) ENTRY(GS_FOLD_LARGEST_SIZE) ENTRY(GS_FOLD_SIZES) ENTRY(GS_FOLD_LENGTH)

#define GS_FOLD_ENUMERATOR(fold) fold,
typedef enum { GS_FOLDS(GS_FOLD_ENUMERATOR) } gs_fold;

/* The type of a statistic, given the elements'. */
typedef enum {
    GS_GIVES_SAME,
    GS_GIVES_TOTAL, /* floats keep their type, and the rest become int64 */
    GS_GIVES_REAL,  /* floats keep their type, and the rest become float64 */
    GS_GIVES_COUNT, /* int64 */
    GS_GIVES_TRUTH, /* bool */
} gs_gives;

/* ENTRY(statistic, name, fold, gives) */
#define GS_STATISTICS(ENTRY)                                                                       \
    ENTRY(GS_SUM, "sum", GS_FOLD_FINE_SUM, GS_GIVES_TOTAL)                                         \
    ENTRY(GS_PROD, "prod", GS_FOLD_PRODUCT, GS_GIVES_TOTAL)                                        \
    ENTRY(GS_MEAN, "mean", GS_FOLD_FINE_SUM, GS_GIVES_REAL)                                        \
    ENTRY(GS_VAR, "var", GS_FOLD_SQUARES, GS_GIVES_REAL)                                           \
    ENTRY(GS_STD, "std", GS_FOLD_SQUARES, GS_GIVES_REAL)                                           \
    ENTRY(GS_LOGSUMEXP, "logsumexp", GS_FOLD_LOG_SUM, GS_GIVES_REAL)                               \
    ENTRY(GS_MAX, "max", GS_FOLD_MAX, GS_GIVES_SAME)                                               \
    ENTRY(GS_MIN, "min", GS_FOLD_MIN, GS_GIVES_SAME)                                               \
    ENTRY(GS_ARGMAX, "argmax", GS_FOLD_ARGMAX, GS_GIVES_COUNT)                                     \
    ENTRY(GS_ARGMIN, "argmin", GS_FOLD_ARGMIN, GS_GIVES_COUNT)                                     \
    ENTRY(GS_COUNT_NONZERO, "count_nonzero", GS_FOLD_NONZERO, GS_GIVES_COUNT)                      \
    ENTRY(GS_ANY, "any", GS_FOLD_NONZERO, GS_GIVES_TRUTH)                                          \
    ENTRY(GS_ALL, "all", GS_FOLD_NONZERO, GS_GIVES_TRUTH)                                          \
    ENTRY(GS_MAX_SIZE, "largest_size", GS_FOLD_LARGEST_SIZE, GS_GIVES_REAL)                        \
    ENTRY(GS_SUM_OF_SIZES, "sum_of_sizes", GS_FOLD_SIZES, GS_GIVES_REAL)                           \
    ENTRY(GS_LENGTH, "length", GS_FOLD_LENGTH, GS_GIVES_REAL)

#define GS_STATISTIC_ENUMERATOR(statistic, name, fold, gives) statistic,
typedef enum { GS_STATISTICS(GS_STATISTIC_ENUMERATOR) GS_STATISTIC_COUNT } gs_statistic;

#endif
