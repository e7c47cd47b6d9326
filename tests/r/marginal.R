# Writes marginal.json, for tests/glm/marginal/. Run `Rscript marginal.R` in this folder.
library(emmeans)
library(lmerTest)
library(marginaleffects)
library(MASS)
library(splines)

options(marginaleffects_safe = FALSE)
tight <- glm.control(1e-14, 200)
steps <- list("fdcenter", eps = 1e-6)
# Rows are in gpustat's order: by the variable, its level, any group, and any class.
table_of <- function(x, keys, terms = NULL) {
  x <- as.data.frame(x)
  if (!is.null(terms)) x$term <- match(x$term, terms)
  x <- x[do.call(order, unname(x[keys])), ]
  list(estimate = x$estimate, se = x$std.error)
}
effects <- function(fit, terms, keys = NULL, ...) {
  slopes <- avg_slopes(fit, variables = terms, numderiv = steps, ...)
  table_of(slopes, c("term", intersect("contrast", names(slopes)), keys), terms)
}
means <- function(fit, variables, keys, ...) {
  by <- setdiff(keys, "group")
  table_of(avg_predictions(fit, variables = variables, by = by, numderiv = steps, ...), keys)
}
from_emmeans <- function(grid) {
  x <- as.data.frame(confint(grid))
  ends <- ncol(x) - 1:0
  list(estimate = x[[ncol(x) - 4]], se = x$SE, lower = x[[ends[1]]], upper = x[[ends[2]]])
}

births <- transform(birthwt, race = factor(race), smoke = smoke == 1)
# The knots are those of df = 3. With df, marginaleffects 0.32 disagrees with averages of predict.
low <- glm(low ~ ns(age, knots = c(20, 25), Boundary.knots = c(14, 45)) + log(lwt) * smoke + race,
           binomial, births, control = tight)
weight <- lm(bwt ~ poly(lwt, 2) + race * smoke + age, births)
additive <- lm(bwt ~ lwt + race + smoke, births)
claims <- glm(Claims ~ District + Age + offset(log(Holders)), poisson,
              transform(Insurance, Age = factor(Age, ordered = FALSE)), control = tight)
swabs <- glm(y ~ ap * week, binomial, bacteria, control = tight)
clustered <- sandwich::vcovCL(swabs, bacteria$ID, type = "HC0")
homes <- housing[rep(seq_len(nrow(housing)), housing$Freq), ]
ordered <- polr(Sat ~ Infl + Cont, homes, Hess = TRUE, control = list(reltol = 1e-14))
classes <- nnet::multinom(race ~ lwt + smoke, births, reltol = 1e-15, maxit = 1000, trace = FALSE)
sleep <- lmer(Reaction ~ Days + (1 + Days | Subject), sleepstudy)
herds <- glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), cbpp, binomial, nAGQ = 15)

results <- list(
  low_effects = effects(low, c("age", "lwt", "smoke", "race")),
  low_by_race = effects(low, c("lwt", "smoke"), "race", by = "race"),
  low_means = from_emmeans(emmeans(low, "race", counterfactuals = "race")),
  low_grid = means(low, list(age = c(20, 30), smoke = c(FALSE, TRUE)), c("age", "smoke")),
  weight_effects = effects(weight, c("lwt", "race", "smoke", "age"), vcov = "HC3"),
  additive_means = from_emmeans(emmeans(additive, "race", weights = "proportional")),
  claims_effects = effects(claims, "District"),
  claims_means = means(claims, "Age", "Age"),
  swabs_effects = effects(swabs, c("ap", "week"), vcov = clustered),
  ordered_means = means(ordered, "Infl", c("Infl", "group")),
  classes_effects = effects(classes, c("lwt", "smoke"), "group"),
  sleep_effects = from_emmeans(emtrends(sleep, ~1, "Days", lmer.df = "satterthwaite")),
  sleep_means = from_emmeans(
    emmeans(sleep, "Days", at = list(Days = c(0, 9)), lmer.df = "satterthwaite")
  ),
  herds_effects = effects(herds, "period", wts = cbpp$size)
)
writeLines(jsonlite::toJSON(results, digits = 10, pretty = TRUE), "marginal.json")
