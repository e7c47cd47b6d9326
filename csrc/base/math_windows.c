/* Forwards libm's functions to Windows's own C runtime, which Python and NumPy also use.
 *
 * MinGW-w64 would otherwise link its x87 versions. Their sin and cos lose every digit for a large
 * angle, and their pow is less accurate. The linker prefers the definitions here.
 */
#include "base/system.h"

typedef float one_float(float), two_float(float, float), three_float(float, float, float);
typedef double one_double(double), two_double(double, double), three_double(double, double, double);

/* ENTRY(name, its number of arguments) */
#define FUNCTIONS(ENTRY)                                                                           \
    ENTRY(acos, one)                                                                               \
    ENTRY(acosh, one)                                                                              \
    ENTRY(asin, one)                                                                               \
    ENTRY(asinh, one)                                                                              \
    ENTRY(atan, one)                                                                               \
    ENTRY(atan2, two)                                                                              \
    ENTRY(atanh, one)                                                                              \
    ENTRY(cbrt, one)                                                                               \
    ENTRY(cos, one)                                                                                \
    ENTRY(erf, one)                                                                                \
    ENTRY(erfc, one)                                                                               \
    ENTRY(exp, one)                                                                                \
    ENTRY(exp2, one)                                                                               \
    ENTRY(expm1, one)                                                                              \
    ENTRY(fma, three)                                                                              \
    ENTRY(fmod, two)                                                                               \
    ENTRY(lgamma, one)                                                                             \
    ENTRY(log, one)                                                                                \
    ENTRY(log1p, one)                                                                              \
    ENTRY(log2, one)                                                                               \
    ENTRY(pow, two)                                                                                \
    ENTRY(sin, one)                                                                                \
    ENTRY(tan, one)                                                                                \
    ENTRY(tgamma, one)

#define FORWARD_one(type, name)                                                                    \
    static one_##type *runtime_##name;                                                             \
    type name(type x) {                                                                            \
        return runtime_##name(x);                                                                  \
    }
#define FORWARD_two(type, name)                                                                    \
    static two_##type *runtime_##name;                                                             \
    type name(type x, type y) {                                                                    \
        return runtime_##name(x, y);                                                               \
    }
#define FORWARD_three(type, name)                                                                  \
    static three_##type *runtime_##name;                                                           \
    type name(type x, type y, type z) {                                                            \
        return runtime_##name(x, y, z);                                                            \
    }
#define DEFINE(name, count) FORWARD_##count(double, name) FORWARD_##count(float, name##f)
FUNCTIONS(DEFINE)

/* gcc calls this for the sine and the cosine of one angle. */
void sincos(double angle, double *sine, double *cosine) {
    *sine = runtime_sin(angle);
    *cosine = runtime_cos(angle);
}

#define FIND(name, count)                                                                          \
    *(void **)&runtime_##name = gs_library_symbol(runtime, #name);                                 \
    *(void **)&runtime_##name##f = gs_library_symbol(runtime, #name "f");

/* ucrtbase.dll ships with Windows, and Python has already loaded it. */
__attribute__((constructor)) static void find_functions(void) {
    void *runtime = gs_library_open("ucrtbase.dll");
    FUNCTIONS(FIND)
}
