# Writes many_levels.csv: R's fit of districts nested in regions, with an empty cell.
# Run `Rscript many_levels.R` in this folder. It needs the package sandwich.
# tests/glm/test_many_parameters.py makes the same table.
i <- 0:3999
table <- data.frame(
  a = (i * 37) %% 101 / 32, b = (i * i) %% 53 / 16, zone = i %% 257, car = (i %/% 7) %% 4,
  use = (i %/% 31) %% 3, y = (i * i * 7) %% 1009 %% 5
)
table$region <- table$zone %% 9
table <- table[table$car != 0 | table$use != 2, ]
fit <- glm(
  y ~ a + b + factor(region) + factor(zone) + factor(car) * factor(use), poisson, table,
  control = glm.control(epsilon = 1e-8)
)
# glm reports the information of its last step but one, and a smaller epsilon would hide the aliases.
fit <- update(fit, mustart = fitted(fit))
errors <- function(covariance) sqrt(diag(covariance))[names(coef(fit))]
write.csv(
  signif(data.frame(
    estimate = coef(fit), error = errors(vcov(fit)), hc3 = errors(sandwich::vcovHC(fit, "HC3"))
  ), 10),
  "many_levels.csv", row.names = FALSE
)
