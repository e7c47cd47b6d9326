# Writes model_matrix.json: a table, and what R makes of it under each formula.
# Run `Rscript model_matrix.R` in this folder. It needs the packages jsonlite and mgcv.
library(splines)

i <- 1:18
table <- data.frame(
  y = round(3 + sin(i), 2), before = i %% 5L, after = (i * i) %% 7L,
  x = round(1 + (i * 7) %% 19 / 3, 2), z = round(cos(i * 2), 2), big = 40000L + i * 100000L,
  holed = replace(i %% 6 + 0.5, c(4, 11), NA), p = i %% 2 == 0, q = i %% 3 == 0,
  g = c("b", "c", "a")[i %% 3 + 1], h = c("u", "v")[(i %/% 2) %% 2 + 1], band = i %% 4L + 1L
)

# gpustat's spelling, then R's if it differs.
formulas <- list(
  "y ~ x + g", "y ~ g * h", "y ~ g:h - 1", "y ~ g / x", "y ~ g + g:h", "y ~ 0 + g + h",
  "y ~ x:g + x:h", "y ~ (x + z + g)^2 - x:z", "y ~ x * z * h", "y ~ x %in% g + g",
  "after - before ~ x", "before + after ~ x", "y^2 ~ x", "log(y / x) ~ z", "-y ~ x", "p + q ~ x",
  c("y**2 ~ x", "y^2 ~ x"), "y - mean ~ x",
  "log(y) - x ~ . - g - big", "after / (1 + before) ~ . - big - h",
  "y ~ I(p + q)", "y ~ I(p - q)", "y ~ I(-p)", "y ~ I(p * x + q)", "y ~ exp(p)", "y ~ sqrt(p + q)",
  c("y ~ I((x > 3) + (z > 0))"), c("y ~ I(~p & q)", "y ~ I(!p & q)"),
  c("y ~ I(big**4)", "y ~ I(big^4)"), c("y ~ I(big * big * big * big)", "y ~ I(big^4)"),
  c("y ~ I(2**-band)", "y ~ I(2^-band)"), c("y ~ I(10**(7 * band))", "y ~ I(10^(7 * band))"),
  c("y ~ I(before // 2) + I(-before % 3)", "y ~ I(before %/% 2) + I(-before %% 3)"),
  c("y ~ exp10(z) + exp2(z)", "y ~ I(10^z) + I(2^z)"), "y ~ log(x, 3) + log2(x) + log10(big)",
  "y ~ abs(z) + sqrt(x)", "y ~ scale(x)", c("y ~ center(x)", "y ~ scale(x, scale = FALSE)"),
  c("y ~ scale(x, center=False)", "y ~ scale(x, center = FALSE)"), "y ~ scale(x, 2, 5)",
  c("y ~ I(x - x.mean()) + I(z / z.std())", "y ~ I(x - mean(x)) + I(z / sd(z))"),
  c("y ~ I(x > x.quantile(0.3))", "y ~ I(x > quantile(x, 0.3))"),
  c("y ~ I(scale(x) * scale(z))"), "y ~ poly(x, 3)", "y ~ poly(big, 2):h",
  c("y ~ poly(big, 4, raw=True)", "y ~ poly(big, 4, raw = TRUE)"),
  "y ~ bs(x, df=5)", "y ~ bs(x, df=4, degree=1)",
  c("y ~ bs(x, knots=[5, 2.5, 4])", "y ~ bs(x, knots = c(5, 2.5, 4))"),
  c("y ~ bs(x, df=5, include_intercept=True) - 1", "y ~ bs(x, df = 5, intercept = TRUE) - 1"),
  c("y ~ bs(x, knots=[3], lower_bound=0, upper_bound=9)",
    "y ~ bs(x, knots = 3, Boundary.knots = c(0, 9))"),
  c("y ~ cr(x, knots=[5, 3]) - 1", "y ~ cubic(x, c(3, 5), 'cr') - 1"),
  c("y ~ cc(x, knots=[5, 3, 4]) - 1", "y ~ cubic(x, c(3, 4, 5), 'cc') - 1"),
  c("y ~ C(band)", "y ~ factor(band)"), c("y ~ C(band, Sum)", "y ~ C(factor(band), sum)"),
  c("y ~ C(band, Poly)", "y ~ ordered(band)"),
  c("y ~ C(band, contr.helmert)", "y ~ C(factor(band), helmert)"),
  c("y ~ C(band, Diff)", "y ~ C(factor(band), MASS::contr.sdif(4))"),
  c("y ~ C(band, contr.SAS)", "y ~ C(factor(band), contr.SAS)"),
  c("y ~ C(g, Treatment('c')) * x", "y ~ relevel(factor(g), 'c') * x"),
  c("y ~ C(g, levels=['c', 'a', 'b'])", "y ~ factor(g, c('c', 'a', 'b'))"),
  c("y ~ C(p + q)", "y ~ factor(p + q)"), c("y ~ pd.cut(x, [0, 3, 5, 9])", "y ~ cut(x, c(0, 3, 5, 9))"),
  "y ~ x + offset(log(x)) + offset(z)", "y ~ x * offset(z)", "y ~ (x + offset(z) + h)^2",
  "y ~ holed + scale(x) + bs(z, df=4)", "y ~ scale(holed)", "y ~ I(holed > 2)",
  "y ~ I((holed > 2) | p)", "y ~ I((holed > 2) & p)", "y ~ bs(holed, df=4)",
  c("y ~ np.where(p, x, holed)", "y ~ ifelse(p, x, holed)"),
  c("y ~ np.where(holed > 2, x, z)", "y ~ ifelse(holed > 2, x, z)"),
  c("y ~ I(holed.fillna(holed.mean())) + I(holed.isna())",
    "y ~ ifelse(is.na(holed), mean(holed, na.rm = TRUE), holed) + is.na(holed)"),
  c("y ~ holed + lag(x)", "y ~ holed + c(NA, head(x, -1))"),
  c("y ~ holed + np.cumsum(x) + x.rank()", "y ~ holed + cumsum(x) + rank(x)"),
  c("y ~ holed + I(x - x.groupby(g).transform('mean'))", "y ~ holed + I(x - ave(x, g))"),

  # R's own functions, which gpustat translates.
  "y ~ factor(band) * x", "y ~ as.factor(band) * h", "y ~ factor(holed)", "y ~ factor(x > 3) - 1",
  "y ~ factor(g, levels = c('c', 'a', 'b'))", "y ~ factor(band, c(3, 1, 4, 2))",
  "y ~ ordered(band)", "y ~ as.ordered(g)", "y ~ factor(g, c('c', 'a', 'b'), ordered = TRUE)",
  "y ~ relevel(factor(g), ref = 'b')", "y ~ relevel(factor(g, c('c', 'b', 'a')), 'a') * x",
  "y ~ C(factor(g, levels = c('c', 'a', 'b')), contr.sum)",
  "y ~ ns(x)", "y ~ ns(x, 2)", "y ~ ns(x, df = 3)", "y ~ ns(x, df = 4)", "y ~ ns(big, df = 7)",
  "y ~ ns(x, df = 2, intercept = TRUE) - 1", "y ~ ns(x, df = 3, intercept = TRUE) - 1",
  "y ~ ns(x, df = 4, intercept = T) - 1", "y ~ ns(x, df = 6, intercept = TRUE) - 1",
  "y ~ ns(x, knots = c(5, 3))", "y ~ ns(x, knots = 4):h", "y ~ ns(holed, df = 3)",
  "y ~ ns(x, df = 3, Boundary.knots = c(2, 6))", "y ~ ns(x, knots = c(3, 3, 5))",
  "y ~ ns(log(x), knots = quantile(log(x), c(0.3, 0.6)), Boundary.knots = c(-1, 3))",
  "y ~ bs(x, df = 5, intercept = TRUE, Boundary.knots = c(0, 9)) - 1", "y ~ poly(x, 2, raw = T)",
  "y ~ pmin(x, 4) + pmax(x - 4, 0)", "y ~ pmin(x, holed, 5)", "y ~ pmax(x, holed, na.rm = TRUE)",
  "y ~ pmax(p, z)", "y ~ x + offset(log(pmax(before, 1)))",
  "y ~ ifelse(p, x, holed)", "y ~ ifelse(holed > 2, 1, 0)", "y ~ ifelse(g == 'a', x, -x)",
  "y ~ ifelse((x > 3) & (z < 0), x, 0)", "y ~ ifelse(x > 6, NA, x)", "y ~ ifelse(p, TRUE, q)",
  "y ~ ifelse(x > 5, 'high', ifelse(holed > 2, 'middle', 'low'))",
  "y ~ ifelse(x > 6, NA, ifelse(p, 'even', 'odd'))", "y ~ ifelse(x > 6, NA, ifelse(p, NA, z))",
  "y ~ factor(ifelse(holed > 2, band, 0))", "y ~ ifelse(p, g, 'other')",
  "y ~ ifelse(is.na(holed), mean(holed, na.rm = TRUE), holed) + is.na(holed)",
  "y ~ as.numeric(holed > 2)", "as.numeric(y > 3) ~ x", "y ~ I(p == TRUE)",
  "y ~ I((x - mean(x)) / sd(x)) + I(z / var(z)) + I(big > median(big))",
  "y ~ I(x > quantile(x, 0.3))",
  "y ~ cut(x, c(0, 3, 5, Inf))", "y ~ cut(before, c(1, 2, 3))", "y ~ cut(holed, c(-Inf, 2.5, 9))",
  "y ~ cut(before, c(0, 2, 4), right = FALSE)", "y ~ cut(before, c(0, 2, 4), include.lowest = T)",
  "y ~ cut(before, c(4, 0, 2), right = FALSE, include.lowest = TRUE)",
  "y ~ cut(x, quantile(x, c(0, 0.5, 1)), include.lowest = TRUE)",
  "y ~ relevel(cut(x, breaks = c(0, 3, 5, 9), labels = c('low', 'mid', 'high')), 'mid')",
  "y ~ sin(2 * pi * x / 7) + cos(x) + tan(z) + log1p(x) + expm1(z) + log(x, base = 2)",
  "y ~ floor(x) + ceiling(z) + trunc(3 * z) + sign(z)"
)
table$mean <- i %% 7 / 2

# mgcv's basis, whose coefficients are the spline's values at its knots.
cubic <- function(x, inner, kind) {
  knots <- c(min(x), inner, max(x))
  term <- mgcv::s(x, bs = kind, k = length(knots))
  mgcv::smoothCon(term, data.frame(x), list(x = knots), scale.penalty = FALSE)[[1]]$X
}

cases <- lapply(formulas, function(spellings) {
  frame <- model.frame(as.formula(tail(spellings, 1)), table)
  list(
    formula = jsonlite::unbox(spellings[1]), rows = as.integer(rownames(frame)) - 1L,
    y = as.numeric(model.response(frame)), offset = as.numeric(model.offset(frame)),
    columns = t(unname(model.matrix(attr(frame, "terms"), frame)[, , drop = FALSE]))
  )
})
json <- function(value) jsonlite::toJSON(value, digits = I(12), na = "null")
writeLines(c(
  paste0('{"table": ', json(as.list(table)), ', "cases": ['),
  paste(sapply(cases, json), collapse = ",\n"), "]}"
), "model_matrix.json")
